// The part of QEMU 10's plugin interface that the profiler uses. No package ships its header.
#ifndef SENNIT_PROFILER_QEMU_H
#define SENNIT_PROFILER_QEMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { QEMU_INTERFACE_VERSION = 5 };
enum { QEMU_NO_REGISTERS = 0, QEMU_READS_REGISTERS = 1 };
enum { QEMU_LOADS_AND_STORES = 3 };

typedef struct qemu_block qemu_block;
typedef struct qemu_instruction qemu_instruction;

/// GLib's GArray and GByteArray, which QEMU links.
typedef struct glib_array {
  void *data;
  unsigned length;
} glib_array;
glib_array *g_byte_array_new(void);
glib_array *g_byte_array_set_size(glib_array *array, unsigned length);

typedef struct qemu_register {
  void *handle;
  const char *name;
  const char *feature;
} qemu_register;

typedef void qemu_callback(unsigned cpu, void *data);
typedef void qemu_access_callback(unsigned cpu, uint32_t access, uint64_t address, void *data);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, qemu_block *));
void qemu_plugin_register_vcpu_tb_exec_cb(qemu_block *block, qemu_callback *callback, int registers,
                                          void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(qemu_instruction *instruction, qemu_callback *callback,
                                            int registers, void *data);
void qemu_plugin_register_vcpu_mem_cb(qemu_instruction *instruction, qemu_access_callback *callback,
                                      int registers, int accesses, void *data);

size_t qemu_plugin_tb_n_insns(const qemu_block *block);
qemu_instruction *qemu_plugin_tb_get_insn(const qemu_block *block, size_t index);
size_t qemu_plugin_insn_data(const qemu_instruction *instruction, void *out, size_t bytes);
uint64_t qemu_plugin_insn_vaddr(const qemu_instruction *instruction);
const char *qemu_plugin_insn_symbol(const qemu_instruction *instruction);
bool qemu_plugin_mem_is_store(uint32_t access);

/// An array of qemu_register, which starts with x0 to x30 and sp.
glib_array *qemu_plugin_get_registers(void);
/// Appends the value to `bytes`.
int qemu_plugin_read_register(void *handle, glib_array *bytes);
bool qemu_plugin_write_memory_vaddr(uint64_t address, glib_array *bytes);

#endif
