// The code that all oneDNN backends share.
#ifndef SENNIT_BENCH_ONEDNN_COMMON_H
#define SENNIT_BENCH_ONEDNN_COMMON_H

#include "harness/backend.h"

#include <dnnl.h>
#include <stdio.h>

enum { METHOD_BYTES = 160 };

typedef struct device {
  dnnl_engine_t engine;
  dnnl_stream_t stream;
} device;

static inline void check_dnnl(dnnl_status_t status) {
  if (status != dnnl_success)
    errx(1, "oneDNN failed with status %d", status);
}

static inline dnnl_memory_desc_t describe_layout(int64_t rows, int64_t columns,
                                                 dnnl_data_type_t type, dnnl_format_tag_t layout) {
  dnnl_memory_desc_t description;
  check_dnnl(dnnl_memory_desc_create_with_tag(&description, 2, (dnnl_dims_t){rows, columns}, type,
                                              layout));
  return description;
}

static inline dnnl_memory_t wrap_memory(const device *self, const_dnnl_memory_desc_t layout,
                                        void *data) {
  dnnl_memory_t memory;
  check_dnnl(dnnl_memory_create(&memory, layout, self->engine, data));
  return memory;
}

static inline void execute_primitive(const device *self, dnnl_primitive_t primitive, int count,
                                     const dnnl_exec_arg_t *arguments) {
  check_dnnl(dnnl_primitive_execute(primitive, self->stream, count, arguments));
  check_dnnl(dnnl_stream_wait(self->stream));
}

// Returns `values` in the layout `to`, for sennit_free, and destroys `from`.
static inline void *reorder_values(const device *self, const problem *problem, void *values,
                                   dnnl_memory_desc_t from, const_dnnl_memory_desc_t to) {
  void *data = allocate(problem, (int64_t)dnnl_memory_desc_get_size(to));
  dnnl_primitive_desc_t plan;
  dnnl_primitive_t primitive;
  check_dnnl(dnnl_reorder_primitive_desc_create(&plan, from, self->engine, to, self->engine, NULL));
  check_dnnl(dnnl_primitive_create(&primitive, plan));
  const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, wrap_memory(self, from, values)},
                                       {DNNL_ARG_TO, wrap_memory(self, to, data)}};
  execute_primitive(self, primitive, 2, arguments);
  dnnl_memory_destroy(arguments[0].memory);
  dnnl_memory_destroy(arguments[1].memory);
  dnnl_primitive_destroy(primitive);
  dnnl_primitive_desc_destroy(plan);
  dnnl_memory_desc_destroy(from);
  return data;
}

/// Destroys `ops`.
static inline dnnl_primitive_attr_t convert_to_attributes(dnnl_post_ops_t ops) {
  dnnl_primitive_attr_t attributes;
  check_dnnl(dnnl_primitive_attr_create(&attributes));
  check_dnnl(dnnl_primitive_attr_set_post_ops(attributes, ops));
  dnnl_post_ops_destroy(ops);
  return attributes;
}

static inline void describe_method(const_dnnl_primitive_desc_t plan, char method[METHOD_BYTES]) {
  const char *implementation;
  check_dnnl(dnnl_primitive_desc_query(plan, dnnl_query_impl_info_str, 0, (void *)&implementation));
  snprintf(method, METHOD_BYTES, "%s (%d.%d)", implementation, dnnl_version()->major,
           dnnl_version()->minor);
}

static inline device create_device(void) {
  device self;
  check_dnnl(dnnl_engine_create(&self.engine, dnnl_cpu, 0));
  check_dnnl(dnnl_stream_create(&self.stream, self.engine, dnnl_stream_default_flags));
  return self;
}

static inline void destroy_device(const device *self) {
  dnnl_stream_destroy(self->stream);
  dnnl_engine_destroy(self->engine);
}

#endif
