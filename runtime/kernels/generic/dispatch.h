// Converting a run-time type or row count into a constant, so that a loop is compiled for each
// value.
#ifndef SENNIT_GENERIC_DISPATCH_H
#define SENNIT_GENERIC_DISPATCH_H

#include "format/types.h"

#define SENNIT_CASE(value, function, ...)                                                          \
  case value:                                                                                      \
    function(value, __VA_ARGS__);                                                                  \
    break

/// Ends a switch over types. Callers' types are checked before they get here, so only a missing
/// case can reach it, and that must not decode as another type.
#define SENNIT_NO_OTHER_CASE                                                                       \
  default:                                                                                         \
    __builtin_trap()

/// Calls function(type, ...) for a class of packed weights.
#define SENNIT_WITH_WEIGHT_TYPE(type, ...)                                                         \
  switch (type) {                                                                                  \
    SENNIT_CASE(SENNIT_F32, __VA_ARGS__);                                                          \
    SENNIT_CASE(SENNIT_BF16, __VA_ARGS__);                                                         \
    SENNIT_CASE(SENNIT_F16, __VA_ARGS__);                                                          \
    SENNIT_CASE(SENNIT_E4M3, __VA_ARGS__);                                                         \
    SENNIT_CASE(SENNIT_E5M2, __VA_ARGS__);                                                         \
    SENNIT_CASE(SENNIT_I8, __VA_ARGS__);                                                           \
    SENNIT_CASE(SENNIT_NIBBLES, __VA_ARGS__);                                                      \
    SENNIT_NO_OTHER_CASE;                                                                          \
  }

#define SENNIT_ROW_CASE(value, max, function, ...)                                                 \
  case value:                                                                                      \
    if ((value) <= (max))                                                                          \
      function(value, __VA_ARGS__);                                                                \
    break

/// Calls function(rows, ...) for `row_count` from 1 to the constant `max`, itself at most 14.
#define SENNIT_WITH_ROWS(row_count, max, ...)                                                      \
  switch (row_count) {                                                                             \
    SENNIT_ROW_CASE(1, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(2, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(3, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(4, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(5, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(6, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(7, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(8, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(9, max, __VA_ARGS__);                                                          \
    SENNIT_ROW_CASE(10, max, __VA_ARGS__);                                                         \
    SENNIT_ROW_CASE(11, max, __VA_ARGS__);                                                         \
    SENNIT_ROW_CASE(12, max, __VA_ARGS__);                                                         \
    SENNIT_ROW_CASE(13, max, __VA_ARGS__);                                                         \
    SENNIT_ROW_CASE(14, max, __VA_ARGS__);                                                         \
  default:                                                                                         \
    break;                                                                                         \
  }

#endif
