// The module itself: a context for each thread, the thread pool, and errors as exceptions.
#include "binding.h"

#include "sennit/version.h"
#include "thread/host_openmp.h"

#include <dlfcn.h>
#include <pthread.h>

static int requested_thread_count; // Guarded by the GIL.

static pthread_key_t context_key;

bool raise_error(PyObject *exception_type, const char *format, ...) {
  char message[1024];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  PyErr_Format(exception_type, "%s", message);
  return false;
}

bool check_status(const sennit_context *context, sennit_status status) {
  if (status == SENNIT_OK)
    return true;
  PyObject *exception_type = PyExc_ValueError;
  if (status == SENNIT_OUT_OF_MEMORY)
    exception_type = PyExc_MemoryError;
  else if (status == SENNIT_IO_ERROR)
    exception_type = PyExc_OSError;
  PyErr_Format(exception_type, "%s", sennit_context_error(context));
  return false;
}

static void destroy_context(void *context) { sennit_context_destroy(context); }

sennit_context *get_thread_context(void) {
  sennit_context *context = pthread_getspecific(context_key);
  if (!context) {
    context = sennit_context_create();
    if (!context || pthread_setspecific(context_key, context) != 0) {
      sennit_context_destroy(context);
      PyErr_NoMemory();
      return NULL;
    }
  }
  // With 0, this rereads the default, which follows torch.set_num_threads.
  return check_status(context, sennit_context_set_threads(context, requested_thread_count))
             ? context
             : NULL;
}

static PyObject *set_threads(PyObject *Py_UNUSED(module), PyObject *arguments) {
  int threads;
  sennit_context *context = get_thread_context();
  if (!context || !PyArg_ParseTuple(arguments, "i", &threads) ||
      !check_status(context, sennit_context_set_threads(context, threads)))
    return NULL;
  requested_thread_count = threads;
  Py_RETURN_NONE;
}

static PyObject *describe_context(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  const sennit_context *context = get_thread_context();
  return context ? Py_BuildValue("si", sennit_context_isa(context), sennit_context_threads(context))
                 : NULL;
}

static PyObject *share_openmp(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path;
  if (!PyArg_ParseTuple(arguments, "y", &path))
    return NULL;
  // dlsym also searches the libraries that this one depends on.
  void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  return PyBool_FromLong(library && sennit_find_host_openmp(library));
}

static PyMethodDef context_functions[] = {
    {"set_threads", set_threads, METH_VARARGS},
    {"describe_context", describe_context, METH_NOARGS},
    {"describe_types", describe_types, METH_NOARGS},
    {"share_openmp", share_openmp, METH_VARARGS},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "sennit._native", NULL, -1,
                                 context_functions};

PyMODINIT_FUNC PyInit__native(void) { // NOLINT(misc-use-internal-linkage)
  if (pthread_key_create(&context_key, destroy_context) != 0)
    return PyErr_NoMemory();
  PyObject *module = PyModule_Create(&definition);
  if (module && (PyModule_AddFunctions(module, checkpoint_functions) ||
                 PyModule_AddFunctions(module, matmul_functions) ||
                 PyModule_AddFunctions(module, moe_functions) ||
                 PyModule_AddFunctions(module, model_functions) ||
                 PyModule_AddStringConstant(module, "VERSION", SENNIT_VERSION) ||
                 PyModule_AddStringConstant(module, "COMPILER_LIBRARY", COMPILER_LIBRARY)))
    Py_CLEAR(module);
  return module;
}
