// Classifies arm64 instructions for the cost model.
#ifndef SENNIT_PROFILER_INSTRUCTION_H
#define SENNIT_PROFILER_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>

typedef enum instruction_class {
  CLASS_SCALAR, ///< Branches and predicate instructions too.
  CLASS_NEON,   ///< Scalar floating point too.
  CLASS_CORE_LOAD,
  CLASS_CORE_STORE,
  CLASS_MODE_SWITCH,
  // The rest run on the matrix unit.
  CLASS_OUTER_PRODUCT,
  CLASS_ZA_VECTOR, ///< Arithmetic into a group of ZA's vectors.
  CLASS_Z,         ///< All other work on Z registers, and moving or zeroing ZA.
  CLASS_VECTOR_LOAD,
  CLASS_VECTOR_STORE,
  CLASS_COUNT,
} instruction_class;

extern const char *const class_names[CLASS_COUNT];

enum { ACCUMULATOR_COUNT = 8 + 4 * 16 };
enum { NO_REGISTER = -1, STACK_POINTER = 31 };

/// A vector load or store touches base + (index << shift) + offset, whatever its predicate.
typedef struct vector_access {
  int base;
  int index;
  int shift;
  int offset;       ///< In bytes.
  int step_offset;  ///< In steps.
  int narrowing;    ///< A step is a vector's bytes over this.
  int repeat_bytes; ///< Of a load that repeats a value; otherwise 0, and it moves `vectors` steps.
} vector_access;

typedef struct instruction {
  uint64_t address;
  instruction_class class;
  int vectors;         ///< How many it loads, stores, looks up in or adds to.
  int accumulator;     ///< Numbers the tile or the group of ZA that it adds to.
  bool is_widening;    ///< It adds to ZA from operands narrower than the sums.
  bool is_float;       ///< Those operands are.
  bool is_slow;        ///< A division, or a dot product of floats into a register.
  bool permutes;       ///< A load or store that interleaves.
  bool writes_vectors; ///< And nothing else: no general register, predicate or memory.
  bool starts_streaming;
  bool may_branch;
  vector_access access;
} instruction;

/// Returns false if LLVM has no arm64 disassembler.
bool start_decoder(void);

/// A word that is no instruction is scalar.
instruction decode_instruction(uint32_t word, uint64_t address);

#endif
