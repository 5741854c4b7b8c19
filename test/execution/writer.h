// Writes ops on tensors as MLIR text, and keeps track of each result's shape and magnitude.
#ifndef SENNIT_TEST_WRITER_H
#define SENNIT_TEST_WRITER_H

#include <stdbool.h>
#include <stdio.h>

enum { MAX_LOOPS = 8 };

typedef struct dimension {
  int size;
  int symbol; ///< Zero if the size is static, and otherwise n for the size %size<n>.
} dimension;

typedef struct shape {
  int rank;
  dimension sizes[MAX_LOOPS];
} shape;

typedef struct value {
  int id;
  shape shape;
  const char *element;
  double bound;
} value;

/// The loop that each dimension of an operand follows.
typedef struct order {
  int rank;
  int loops[MAX_LOOPS];
} order;

/// Returned by value, so that several can be arguments of one call.
typedef struct text {
  char chars[1024];
} text;

/// The function body that is being written.
extern struct writer {
  FILE *body;
  int next_id;
} writer;

#define EMIT(...) fprintf(writer.body, __VA_ARGS__)
#define TYPE(tensor) format_type(tensor).chars

double count_elements(shape shape);
bool is_same_shape(shape lhs, shape rhs);
order make_identity_order(int rank);
void add_loop(order *to, int loop);
shape project_shape(shape loops, order order);
value set_bound(value tensor, double bound);

__attribute__((format(printf, 2, 3))) void append_text(text *to, const char *format, ...);
text format_list(order numbers, const char *prefix);
text format_type(value tensor);
/// The sizes as the mixed list that slices and reshapes take.
text format_sizes(shape shape);
const char *get_cast_name(const char *from, const char *to);

/// Starts the op that defines a value.
value define_value(shape shape, const char *element, double bound);
int define_size(dimension size);
value emit_empty(shape shape, const char *element);
value emit_zeros(shape shape, const char *element);
/// `body` computes %r from %a0, %a1 and so on, the last of which is the element of `init`.
value emit_generic(int loops, int count, const value *inputs, const text *indices, value init,
                   order written, const char *body);
value emit_elementwise(value x, const char *element, const char *body);
value emit_cast(value x, const char *element);
/// Merges dimension `axis` with the next, or splits it into those two of `shape`.
value emit_reshape(value x, int axis, shape shape);

#endif
