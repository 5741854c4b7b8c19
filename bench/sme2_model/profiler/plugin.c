// A QEMU plugin that counts how often each block runs in a marked region, and what it fetches.
//
//   -plugin profiler.so,out=FILE[,skip=on]
//
// With `skip`, the vector work of each block that multiplies into ZA is overwritten with NOPs and
// counted all the same. That is far quicker, and leaves the program's sums wrong.
#include "../region.h"
#include "cache.h"
#include "m4.h"
#include "qemu.h"
#include "report.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static const uint32_t nop = 0xD503201F, move_to_zero_register = 0xD280001F;
enum { NO_CPU = -1 };

static FILE *out;
static bool skips;

/// Guards the blocks and the skipped instructions, since any thread may translate.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *blocks;
static void *skipped;

// These belong to the thread in the region.
static _Atomic int counted_cpu = NO_CPU;
static bool is_streaming;
static block *running;
static const qemu_register *registers;
static glib_array *bytes;

static int compare_addresses(const void *a, const void *b) {
  const uint64_t first = ((const instruction *)a)->address;
  const uint64_t second = ((const instruction *)b)->address;
  return (first > second) - (first < second);
}

/// QEMU translates the block anew after this, and `skipped` then supplies what the NOPs replaced.
static void skip_work(block *each) {
  for (instruction *cursor = each->code; cursor < each->code + each->count; ++cursor) {
    if (!cursor->writes_vectors)
      continue;
    pthread_mutex_lock(&lock);
    (void)tsearch(cursor, &skipped, compare_addresses);
    pthread_mutex_unlock(&lock);
    memcpy(g_byte_array_set_size(bytes, sizeof nop)->data, &nop, sizeof nop);
    (void)qemu_plugin_write_memory_vaddr(cursor->address, bytes);
  }
  each->has_work_to_skip = false;
}

static void enter_block(unsigned cpu, void *data) {
  if ((int)cpu != counted_cpu)
    return;
  if (!running->code[running->count - 1].may_branch)
    running->continuation = data;
  running = data;
  running->run_count += 1;
  running->is_streaming = is_streaming;
  if (running->has_work_to_skip)
    skip_work(running);
}

static void switch_mode(unsigned cpu, void *data) {
  if ((int)cpu == counted_cpu)
    is_streaming = ((const instruction *)data)->starts_streaming;
}

static void access_from_core(unsigned cpu, uint32_t access, uint64_t address, void *data) {
  (void)data;
  if ((int)cpu == counted_cpu)
    running->lines_moved += (uint64_t)touch_cache(address, 1, qemu_plugin_mem_is_store(access));
}

static uint64_t read_register(int number) {
  uint64_t value = 0;
  if (number == NO_REGISTER)
    return value;
  bytes->length = 0;
  qemu_plugin_read_register(registers[number].handle, bytes);
  memcpy(&value, bytes->data, sizeof value);
  return value;
}

/// QEMU would report each element, and none of a skipped load. So the address is computed here.
static void access_vectors(unsigned cpu, void *data) {
  if ((int)cpu != counted_cpu)
    return;
  const instruction *each = data;
  const vector_access *access = &each->access;
  const int step = (is_streaming ? M4_VECTOR_BYTES : M4_NEON_BYTES) / access->narrowing;
  const uint64_t address = read_register(access->base) +
                           (read_register(access->index) << access->shift) +
                           (uint64_t)(int64_t)(access->offset + access->step_offset * step);
  const int size = access->repeat_bytes ? access->repeat_bytes : each->vectors * step;
  running->lines_moved +=
      (uint64_t)touch_cache(address, (uint64_t)size, each->class == CLASS_VECTOR_STORE);
}

/// The block with the mark has not been counted, and takes the accesses that follow in it.
static void begin_region(unsigned cpu, void *data) {
  if (!registers) {
    registers = qemu_plugin_get_registers()->data;
    bytes = g_byte_array_new();
  }
  running = data;
  counted_cpu = (int)cpu;
}

static void end_region(unsigned cpu, void *data) {
  (void)data;
  if ((int)cpu != counted_cpu)
    return;
  counted_cpu = NO_CPU;
  pthread_mutex_lock(&lock);
  report_region(blocks, out);
  pthread_mutex_unlock(&lock);
}

static void evict_inputs(unsigned cpu, void *data) {
  (void)cpu, (void)data;
  drop_clean_lines();
}

static bool is_mark(uint32_t word, uint32_t mark) {
  return word == (move_to_zero_register | mark << 5);
}

static void register_callbacks(qemu_instruction *handle, uint32_t word, block *owner,
                               instruction *each) {
  if (is_mark(word, REGION_BEGIN))
    qemu_plugin_register_vcpu_insn_exec_cb(handle, begin_region, QEMU_READS_REGISTERS, owner);
  else if (is_mark(word, REGION_END))
    qemu_plugin_register_vcpu_insn_exec_cb(handle, end_region, QEMU_NO_REGISTERS, NULL);
  else if (is_mark(word, REGION_FORGET_INPUTS))
    qemu_plugin_register_vcpu_insn_exec_cb(handle, evict_inputs, QEMU_NO_REGISTERS, NULL);
  else if (each->class == CLASS_MODE_SWITCH)
    qemu_plugin_register_vcpu_insn_exec_cb(handle, switch_mode, QEMU_NO_REGISTERS, each);
  else if (each->class == CLASS_VECTOR_LOAD || each->class == CLASS_VECTOR_STORE)
    qemu_plugin_register_vcpu_insn_exec_cb(handle, access_vectors, QEMU_READS_REGISTERS, each);
  else if (each->class == CLASS_CORE_LOAD || each->class == CLASS_CORE_STORE)
    qemu_plugin_register_vcpu_mem_cb(handle, access_from_core, QEMU_NO_REGISTERS,
                                     QEMU_LOADS_AND_STORES, NULL);
}

static void translate_block(uint64_t id, qemu_block *handle) {
  (void)id;
  const size_t count = qemu_plugin_tb_n_insns(handle);
  block *created = calloc(1, sizeof *created + count * sizeof *created->code);
  if (!created)
    abort();
  pthread_mutex_lock(&lock);
  const char *symbol = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(handle, 0));
  *created = (block){blocks, symbol ? symbol : "(no symbol)", .count = (int)count};
  blocks = created;
  for (size_t i = 0; i < count; ++i) {
    qemu_instruction *source = qemu_plugin_tb_get_insn(handle, i);
    uint32_t word = 0;
    qemu_plugin_insn_data(source, &word, sizeof word);
    instruction *each = &created->code[i];
    *each = decode_instruction(word, qemu_plugin_insn_vaddr(source));
    created->has_work_to_skip |=
        skips && (each->class == CLASS_OUTER_PRODUCT || each->class == CLASS_ZA_VECTOR);
    instruction *const *original = (instruction *const *)tfind(each, &skipped, compare_addresses);
    if (original && word == nop)
      *each = **original;
    register_callbacks(source, word, created, each);
  }
  pthread_mutex_unlock(&lock);
  qemu_plugin_register_vcpu_tb_exec_cb(handle, enter_block, QEMU_NO_REGISTERS, created);
}

__attribute__((visibility("default"))) const int qemu_plugin_version = QEMU_INTERFACE_VERSION;

__attribute__((visibility("default"))) int qemu_plugin_install(uint64_t id, const void *info,
                                                               int count, char **options) {
  (void)info;
  for (int i = 0; i < count; ++i) {
    if (strncmp(options[i], "out=", 4) == 0)
      out = fopen(options[i] + 4, "we");
    skips |= strcmp(options[i], "skip=on") == 0;
  }
  if (!out || !start_decoder()) {
    fputs("the profiler needs out=FILE, a file that it can write, and LLVM's AArch64 target\n",
          stderr);
    return 1;
  }
  qemu_plugin_register_vcpu_tb_trans_cb(id, translate_block);
  return 0;
}
