// Sums the modelled costs of a region into JSON.
#include "report.h"

#include "m4.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static void add_to_total(json_t *object, const char *key, double amount) {
  json_object_set_new(object, key,
                      json_real(json_number_value(json_object_get(object, key)) + amount));
}

/// What a block adds to the cost of its continuation, so that no cost depends on where code lies.
static block_cost compute_block_cost(const block *each, double z_cycles) {
  const block *rest = each->continuation;
  if (!rest)
    return m4_compute_block_cost(each->code, each->count, each->is_streaming, z_cycles);
  instruction *whole = malloc((size_t)(each->count + rest->count) * sizeof *whole);
  if (!whole)
    abort();
  memcpy(whole, each->code, (size_t)each->count * sizeof *whole);
  memcpy(whole + each->count, rest->code, (size_t)rest->count * sizeof *whole);
  const block_cost both =
      m4_compute_block_cost(whole, each->count + rest->count, each->is_streaming, z_cycles);
  const block_cost after =
      m4_compute_block_cost(rest->code, rest->count, each->is_streaming, z_cycles);
  free(whole);
  return (block_cost){both.cycles - after.cycles, both.product_cycles - after.product_cycles,
                      both.streaming_stores - after.streaming_stores};
}

static void add_block(json_t *totals, const block *each) {
  const double run_count = (double)each->run_count,
               waits = (double)each->lines_moved * m4_get_line_cycles();
  const block_cost cost = compute_block_cost(each, M4_Z_CYCLES), fast = compute_block_cost(each, 1);
  add_to_total(totals, "cycles", run_count * cost.cycles + waits);
  add_to_total(totals, "cycles_if_z_costs_1", run_count * fast.cycles + waits);
  add_to_total(totals, "unit_cycles", each->is_streaming ? run_count * cost.cycles : 0);
  add_to_total(totals, "unit_memory_cycles", each->is_streaming ? waits : 0);
  add_to_total(totals, "product_cycles", run_count * cost.product_cycles);
  add_to_total(totals, "memory_cycles", waits);
  add_to_total(totals, "memory_bytes", (double)each->lines_moved * M4_LINE_BYTES);
  add_to_total(totals, "streaming_core_stores", run_count * cost.streaming_stores);
  add_to_total(json_object_get(totals, "functions"), each->function,
               run_count * cost.cycles + waits);
  for (int i = 0; i < each->count; ++i)
    add_to_total(json_object_get(totals, "instructions"), class_names[each->code[i].class],
                 run_count);
}

void report_region(block *blocks, FILE *out) {
  json_t *totals = json_pack("{s{}s{}}", "instructions", "functions");
  for (int class = 0; class < CLASS_COUNT; ++class)
    add_to_total(json_object_get(totals, "instructions"), class_names[class], 0);
  for (block *each = blocks; each; each = each->next) {
    if (each->run_count)
      add_block(totals, each);
    each->run_count = each->lines_moved = 0;
  }
  json_dumpf(totals, out, JSON_REAL_PRECISION(12));
  fputc('\n', out);
  fflush(out);
  json_decref(totals);
}
