// What the parts of the extension module share. python/sennit/_native.pyi describes its functions.
//
// A function here that returns int or bool returns 0 after it has set an exception.
#ifndef SENNIT_PYTHON_BINDING_H
#define SENNIT_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "sennit/files.h"
#include "sennit/steps.h"

#include <string.h>

/// A NumPy array or a PyTorch tensor, which the caller's arguments keep alive. None has no type.
typedef struct array {
  sennit_tensor tensor;
  int64_t strides[SENNIT_MAX_RANK]; ///< In elements.
} array;

// Converters for PyArg_ParseTuple's "O&". Each accepts None too.
int read_type(PyObject *name, void *type);
int read_format(PyObject *object, void *format);
int read_array(PyObject *object, void *destination);

bool check_format(const char *name, const sennit_format *format);

/// Reads an operand of rank 2 or 3, and checks its other parts against its elements.
bool read_operand(PyObject *object, const char *name, sennit_operand *operand);

/// The last two dimensions are the rows and K, and one before them is the expert index.
sennit_view get_strided_view(const array *source);
bool is_dense(const array *source);

/// Whether an array of type `actual` holds `expected`, or is bytes that hold its codes.
bool can_hold_type(sennit_type actual, sennit_type expected);

/// Returns the name of the tensor's type, and its shape.
PyObject *describe_tensor(const sennit_tensor *tensor);

/// Returns for each type its name, its storage block, and whether it is weight-only and a block
/// type.
PyObject *describe_types(PyObject *module, PyObject *arguments);

/// Sets an exception, and returns false.
__attribute__((format(printf, 2, 3))) bool raise_error(PyObject *exception_type, const char *format,
                                                       ...);

/// The calling thread's own context, or NULL after an exception.
sennit_context *get_thread_context(void);

/// Raises the context's error unless `status` is SENNIT_OK.
bool check_status(const sennit_context *context, sennit_status status);

/// Evaluates `call` without the GIL. It is true on success, and otherwise has raised the error.
#define RUN_WITHOUT_GIL(context, call)                                                             \
  __extension__({                                                                                  \
    PyThreadState *const thread = PyEval_SaveThread();                                             \
    const sennit_status call_status = (call);                                                      \
    PyEval_RestoreThread(thread);                                                                  \
    check_status((context), call_status);                                                          \
  })

static inline PyObject *create_none_if(bool success) { return success ? Py_NewRef(Py_None) : NULL; }

/// A capsule that owns `memory`, which came from PyMem_Malloc or is NULL because that failed.
static inline PyObject *create_capsule(void *memory, const char *name,
                                       PyCapsule_Destructor destructor) {
  PyObject *capsule = memory ? PyCapsule_New(memory, name, destructor) : PyErr_NoMemory();
  if (!capsule)
    PyMem_Free(memory);
  return capsule;
}

extern PyMethodDef checkpoint_functions[], matmul_functions[], moe_functions[], model_functions[];

#endif
