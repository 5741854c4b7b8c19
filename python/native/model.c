// Compiled models. The compiler is a separate library, which is opened when it is first needed.
#include "binding.h"

#include "sennit/compiler.h"

#include <dlfcn.h>

static const char model_name[] = "sennit.model";

static struct {
  __typeof__(sennit_jit_create) *create;
  __typeof__(sennit_jit_program) *program;
  __typeof__(sennit_jit_destroy) *destroy;
} compiler;

typedef struct named_array {
  const char *name; ///< NULL ends a list.
  array value;
} named_array;

typedef struct loaded_model {
  sennit_jit *jit;
  const sennit_program *program;
  sennit_constants *constants;
} loaded_model;

static PyObject *open_compiler(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path;
  if (!PyArg_ParseTuple(arguments, "y", &path))
    return NULL;
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return PyErr_Format(PyExc_OSError, "%s", dlerror());
  compiler.destroy = dlsym(library, "sennit_jit_destroy");
  compiler.program = dlsym(library, "sennit_jit_program");
  compiler.create = dlsym(library, "sennit_jit_create");
  if (!compiler.create || !compiler.program || !compiler.destroy)
    return PyErr_Format(PyExc_OSError, "%s is not Sennit's compiler", path);
  Py_RETURN_NONE;
}

static void free_model(PyObject *capsule) {
  loaded_model *model = PyCapsule_GetPointer(capsule, model_name);
  sennit_constants_destroy(model->constants);
  if (model->jit)
    compiler.destroy(model->jit);
  PyMem_Free(model);
}

static sennit_status find_array(sennit_context *context, void *source, const char *name,
                                const sennit_signature *signature, sennit_tensor *tensor) {
  const named_array *entry = source;
  while (entry->name && strcmp(entry->name, name) != 0)
    entry++;
  if (!entry->name)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "params has no '%s'", name);
  const sennit_tensor *provided = &entry->value.tensor;
  if (!(can_hold_type(provided->type, tensor->type) ||
        can_hold_type(provided->type, signature->holds)) ||
      provided->rank != tensor->rank ||
      memcmp(provided->shape, tensor->shape, sizeof provided->shape) != 0)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "the parameter '%s' must be %s, not %s",
                       name, sennit_describe_dense(tensor).text,
                       sennit_describe_dense(provided).text);
  tensor->data = provided->data;
  return SENNIT_OK;
}

static sennit_status compile_and_load(sennit_context *context,
                                      const sennit_compile_options *options,
                                      sennit_parameters parameters, loaded_model *model) {
  SENNIT_TRY(compiler.create(context, options, &model->jit));
  model->program = compiler.program(model->jit);
  return sennit_program_load(context, model->program, &parameters, &model->constants);
}

static sennit_status load_model(sennit_context *context, const sennit_compile_options *options,
                                const char *checkpoint_path, named_array *arrays,
                                loaded_model *model) {
  if (!checkpoint_path)
    return compile_and_load(context, options, (sennit_parameters){find_array, arrays}, model);
  sennit_checkpoint *checkpoint;
  SENNIT_TRY(sennit_checkpoint_open(context, checkpoint_path, &checkpoint));
  const sennit_status status =
      compile_and_load(context, options, sennit_checkpoint_parameters(checkpoint), model);
  sennit_checkpoint_close(checkpoint);
  return status;
}

static int read_dense(PyObject *object, void *destination) {
  return read_array(object, destination) &&
         (is_dense(destination) || raise_error(PyExc_ValueError, "a model's arrays must be dense"));
}

static int read_path(PyObject *object, void *path) {
  return object == Py_None || PyArg_Parse(object, "y", path);
}

static PyObject *compile_model(PyObject *Py_UNUSED(module), PyObject *arguments) {
  sennit_compile_options options = {0};
  const char *checkpoint = NULL;
  PyObject *provided;
  int reference;
  sennit_context *context = get_thread_context();
  if (!context ||
      !PyArg_ParseTuple(arguments, "O&zzO&zpO&O!", read_path, &options.path, &options.text,
                        &options.weights, read_path, &options.schedule, &options.entry, &reference,
                        read_path, &checkpoint, &PyTuple_Type, &provided))
    return NULL;
  if (!compiler.create)
    return PyErr_Format(PyExc_RuntimeError, "the compiler is not open");
  options.reference = reference;
  named_array *arrays = PyMem_Calloc(PyTuple_Size(provided) + 1, sizeof *arrays);
  loaded_model *model = arrays ? PyMem_Calloc(1, sizeof *model) : NULL;
  PyObject *capsule = create_capsule(model, model_name, free_model);
  bool success = model && capsule;
  for (Py_ssize_t i = 0; success && i < PyTuple_Size(provided); i++)
    success = PyArg_ParseTuple(PyTuple_GetItem(provided, i), "sO&", &arrays[i].name, read_dense,
                               &arrays[i].value);
  if (!success ||
      !RUN_WITHOUT_GIL(context, load_model(context, &options, checkpoint, arrays, model)))
    Py_CLEAR(capsule);
  PyMem_Free(arrays);
  return capsule;
}

static PyObject *describe_argument(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *capsule;
  Py_ssize_t index;
  if (!PyArg_ParseTuple(arguments, "On", &capsule, &index))
    return NULL;
  const loaded_model *model = PyCapsule_GetPointer(capsule, model_name);
  if (!model || index < 0 || index >= model->program->argument_count)
    return create_none_if(model);
  const sennit_tensor tensor = sennit_signature_tensor(&model->program->arguments[index]);
  return describe_tensor(&tensor);
}

static bool read_tensor(PyObject *object, sennit_tensor *tensor) {
  array parsed;
  if (!read_dense(object, &parsed))
    return false;
  *tensor = parsed.tensor;
  return true;
}

/// `tensors` has room for the arguments and the results. Returns the results' views.
static PyObject *call_program(sennit_context *context, const loaded_model *model,
                              PyObject *provided, PyObject *allocate, sennit_tensor *tensors) {
  const sennit_program *program = model->program;
  sennit_tensor *results = tensors + program->argument_count;
  for (Py_ssize_t i = 0; i < program->argument_count; i++)
    if (!read_tensor(PyList_GetItem(provided, i), &tensors[i]))
      return NULL;
  if (!check_status(context,
                    sennit_program_shapes(context, program, model->constants, tensors, results)))
    return NULL;
  PyObject *views = PyList_New(program->result_count);
  for (Py_ssize_t i = 0; views && i < program->result_count; i++) {
    PyObject *view = PyObject_CallFunction(allocate, "N", describe_tensor(&results[i]));
    if (!view || PyList_SetItem(views, i, view) != 0 || !read_tensor(view, &results[i]))
      Py_CLEAR(views);
  }
  if (views && !RUN_WITHOUT_GIL(context, sennit_program_call(context, program, model->constants,
                                                             tensors, results)))
    Py_CLEAR(views);
  return views;
}

static PyObject *call_model(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *capsule, *provided, *allocate;
  sennit_context *context = get_thread_context();
  if (!context ||
      !PyArg_ParseTuple(arguments, "OO!O", &capsule, &PyList_Type, &provided, &allocate))
    return NULL;
  const loaded_model *model = PyCapsule_GetPointer(capsule, model_name);
  if (!model)
    return NULL;
  const sennit_program *program = model->program;
  if (PyList_Size(provided) != program->argument_count)
    return PyErr_Format(PyExc_TypeError, "@%s takes %lld arguments, not %zd", program->name,
                        (long long)program->argument_count, PyList_Size(provided));
  sennit_tensor *tensors =
      PyMem_Calloc(program->argument_count + program->result_count, sizeof *tensors);
  PyObject *views =
      tensors ? call_program(context, model, provided, allocate, tensors) : PyErr_NoMemory();
  PyMem_Free(tensors);
  return views;
}

PyMethodDef model_functions[] = {
    {"open_compiler", open_compiler, METH_VARARGS},
    {"compile_model", compile_model, METH_VARARGS},
    {"describe_argument", describe_argument, METH_VARARGS},
    {"call_model", call_model, METH_VARARGS},
    {NULL},
};
