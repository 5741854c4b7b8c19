// Within a block all the pipes work at once, so the busiest one gives its cost. Blocks add up.
#include "m4.h"

#include <math.h>

static const double gigahertz = 3.9;
static const double memory_gigabytes = 157;
static const double one_vector_gigabytes = 430, four_vector_gigabytes = 930;
static const double vector_store_cycles = 1;
static const double sum_latency = 4, widening_float_latency = 8;
static const double slow_z_factor = 4;
static const double mode_switch_cycles = 50;
static const double streaming_store_factor = 1.5;

static const double core_width = 8, neon_pipes = 4, load_pipes = 3, store_pipes = 2;

typedef struct pipes {
  double neon, loads, stores;
  double arithmetic, transfers;
  double chains[ACCUMULATOR_COUNT];
  double switches;
} pipes;

double m4_get_line_cycles(void) { return M4_LINE_BYTES * gigahertz / memory_gigabytes; }

static double get_vector_load_cycles(int vectors) {
  const double one = M4_VECTOR_BYTES * gigahertz / one_vector_gigabytes;
  const double four = 4 * M4_VECTOR_BYTES * gigahertz / four_vector_gigabytes;
  return one + (four - one) * (vectors - 1) / 3;
}

/// The emulated CPU has SVE outside streaming mode too, at NEON's length. The C library uses it.
static instruction_class get_class_in_mode(instruction_class class, bool is_streaming) {
  if (is_streaming || class < CLASS_Z)
    return class;
  return class == CLASS_Z             ? CLASS_NEON
         : class == CLASS_VECTOR_LOAD ? CLASS_CORE_LOAD
                                      : CLASS_CORE_STORE;
}

static double get_product_cycles(const instruction *each) { return each->is_widening ? 2 : 1; }

static double get_latency(const instruction *each) {
  return each->is_widening && each->is_float ? widening_float_latency : sum_latency;
}

static void occupy_pipes(pipes *busy, const instruction *each, instruction_class class,
                         double z_cycles) {
  switch (class) {
  case CLASS_NEON:
    busy->neon += each->is_slow ? neon_pipes : fmax(each->vectors - 1, 1);
    break;
  case CLASS_CORE_LOAD:
  case CLASS_CORE_STORE:
    *(class == CLASS_CORE_LOAD ? &busy->loads : &busy->stores) += each->vectors;
    busy->neon += each->permutes ? each->vectors : 0;
    break;
  case CLASS_MODE_SWITCH:
    busy->switches += mode_switch_cycles;
    break;
  case CLASS_OUTER_PRODUCT:
    busy->arithmetic += get_product_cycles(each);
    busy->chains[each->accumulator] += get_latency(each);
    break;
  case CLASS_ZA_VECTOR:
    busy->arithmetic += each->vectors / 2.0;
    busy->chains[each->accumulator] += get_latency(each);
    break;
  case CLASS_Z:
    busy->arithmetic += z_cycles * (each->is_slow ? slow_z_factor : 1);
    break;
  case CLASS_VECTOR_LOAD:
  case CLASS_VECTOR_STORE:
    busy->transfers += class == CLASS_VECTOR_LOAD ? get_vector_load_cycles(each->vectors)
                                                  : vector_store_cycles * each->vectors;
    busy->arithmetic += each->permutes ? z_cycles : 0;
    break;
  default:
    break;
  }
}

block_cost m4_compute_block_cost(const instruction *code, int count, bool is_streaming,
                                 double z_cycles) {
  pipes busy = {0};
  block_cost cost = {0};
  int core_stores = 0;
  for (const instruction *each = code; each < code + count; ++each) {
    occupy_pipes(&busy, each, get_class_in_mode(each->class, is_streaming), z_cycles);
    cost.product_cycles += each->class == CLASS_OUTER_PRODUCT ? get_product_cycles(each) : 0;
    core_stores += each->class == CLASS_CORE_STORE;
  }
  double unit = fmax(busy.arithmetic, busy.transfers);
  for (int index = 0; index < ACCUMULATOR_COUNT; ++index)
    unit = fmax(unit, busy.chains[index]);
  if (unit > 0 && core_stores) {
    unit *= streaming_store_factor;
    cost.streaming_stores = core_stores;
  }
  const double core = fmax(fmax(count / core_width, busy.neon / neon_pipes),
                           fmax(busy.loads / load_pipes, busy.stores / store_pipes));
  cost.cycles = fmax(unit, core) + busy.switches;
  return cost;
}
