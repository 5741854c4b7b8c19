// The parsed options of a command, and parsers of their values.
#ifndef SENNIT_TOOL_OPTIONS_H
#define SENNIT_TOOL_OPTIONS_H

#include "sennit/program.h"

#include <stddef.h>

typedef struct path_list {
  const char **paths;
  int count;
} path_list;

typedef struct options {
  const struct command *command;
  const char *model;
  const char *checkpoint;
  const char *entry;
  const char *schedule;
  const char *params; ///< NULL for `--params random` too.
  const char *weights;
  const char *isa;
  const char *destination; ///< The value of -o, for a command that writes one file.
  const char *target;
  const char *name;
  path_list inputs, outputs, expected;
  int threads;
  int emulated_bits; ///< The streaming vector length, or 0 without --emulate.
  int layer;         ///< -1 without --layer.
  sennit_type activations;
  int64_t activation_block_k;
  bool random_params; ///< Set by `--params random`.
  bool no_router;
  bool reference;
  bool json;
} options;

/// Whether a value of --input is `random` or `random:SHAPE` rather than a path.
bool is_random_input(const char *input);

/// Returns 0 unless `text` is a positive integer.
int parse_positive(const char *text);

/// Reads sizes such as "512x2880" into the rank and the shape of `tensor`.
bool parse_shape(const char *text, sennit_tensor *tensor);

#endif
