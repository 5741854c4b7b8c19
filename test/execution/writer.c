// Formats the types, lists and ops that random programs are made of.
#include "writer.h"

#include <stdarg.h>
#include <string.h>

struct writer writer;

void append_text(text *to, const char *format, ...) {
  const size_t used = strlen(to->chars);
  va_list values;
  va_start(values, format);
  vsnprintf(to->chars + used, sizeof to->chars - used, format, values);
  va_end(values);
}

double count_elements(shape shape) {
  double count = 1;
  for (int i = 0; i < shape.rank; ++i)
    count *= shape.sizes[i].size + !shape.sizes[i].size;
  return count;
}

order make_identity_order(int rank) {
  order loops = {rank};
  for (int i = 0; i < rank; ++i)
    loops.loops[i] = i;
  return loops;
}

void add_loop(order *to, int loop) { to->loops[to->rank++] = loop; }

shape project_shape(shape loops, order order) {
  shape result = {order.rank};
  for (int i = 0; i < order.rank; ++i)
    result.sizes[i] = loops.sizes[order.loops[i]];
  return result;
}

text format_list(order numbers, const char *prefix) {
  text formatted = {""};
  for (int i = 0; i < numbers.rank; ++i)
    append_text(&formatted, "%s%s%d", i ? ", " : "", prefix, numbers.loops[i]);
  return formatted;
}

text format_type(value tensor) {
  text type = {"tensor<"};
  for (const dimension *size = tensor.shape.sizes; size < tensor.shape.sizes + tensor.shape.rank;
       ++size)
    size->symbol ? append_text(&type, "?x") : append_text(&type, "%dx", size->size);
  append_text(&type, "%s>", tensor.element);
  return type;
}

text format_sizes(shape shape) {
  text formatted = {""};
  for (int i = 0; i < shape.rank; ++i) {
    const dimension size = shape.sizes[i];
    append_text(&formatted, "%s%s%d", i ? ", " : "", size.symbol ? "%size" : "",
                size.symbol ? size.symbol : size.size);
  }
  return formatted;
}

value define_value(shape shape, const char *element, double bound) {
  EMIT("  %%%d = ", writer.next_id);
  return (value){writer.next_id++, shape, element, bound};
}

value emit_empty(shape shape, const char *element) {
  order symbols = {0};
  for (int i = 0; i < shape.rank; ++i)
    if (shape.sizes[i].symbol)
      add_loop(&symbols, shape.sizes[i].symbol);
  const value result = define_value(shape, element, 0);
  EMIT("tensor.empty(%s) : %s\n", format_list(symbols, "%size").chars, TYPE(result));
  return result;
}

value emit_generic(int loops, int count, const value *inputs, const text *indices, value init,
                   order written, const char *body) {
  text maps = {""}, iterators = {""}, names = {""}, types = {""}, scalars = {""};
  const text all = format_list(make_identity_order(loops), "d");
  for (int i = 0; i < count; ++i) {
    append_text(&maps, "affine_map<(%s) -> (%s)>, ", all.chars, indices[i].chars);
    append_text(&names, "%s%%%d", i ? ", " : "ins(", inputs[i].id);
    append_text(&types, "%s%s%s", i ? ", " : " : ", TYPE(inputs[i]), i + 1 < count ? "" : ")");
    append_text(&scalars, "%%a%d: %s, ", i, inputs[i].element);
  }
  for (int loop = 0; loop < loops; ++loop) {
    bool is_kept = false;
    for (int i = 0; i < written.rank; ++i)
      is_kept |= written.loops[i] == loop;
    append_text(&iterators, "%s\"%s\"", loop ? ", " : "", is_kept ? "parallel" : "reduction");
  }
  const value result = define_value(init.shape, init.element, 0);
  EMIT("linalg.generic {indexing_maps = [%saffine_map<(%s) -> (%s)>], iterator_types = [%s]}\n"
       "    %s%s outs(%%%d : %s) {\n  ^bb0(%s%%a%d: %s):\n%s    linalg.yield %%r : %s\n  } -> %s\n",
       maps.chars, all.chars, format_list(written, "d").chars, iterators.chars, names.chars,
       types.chars, init.id, TYPE(init), scalars.chars, count, init.element, body, init.element,
       TYPE(init));
  return result;
}

value set_bound(value tensor, double bound) {
  tensor.bound = bound;
  return tensor;
}

value emit_elementwise(value x, const char *element, const char *body) {
  const order loops = make_identity_order(x.shape.rank);
  const text indices = format_list(loops, "d");
  return set_bound(
      emit_generic(loops.rank, 1, &x, &indices, emit_empty(x.shape, element), loops, body),
      x.bound);
}

bool is_same_shape(shape lhs, shape rhs) {
  return lhs.rank == rhs.rank && memcmp(lhs.sizes, rhs.sizes, lhs.rank * sizeof *lhs.sizes) == 0;
}

const char *get_cast_name(const char *from, const char *to) {
  if (*from == 'i')
    return *to == 'i' ? "extsi" : "sitofp";
  if (*to == 'i')
    return "fptosi";
  const bool widens =
      strcmp(to, "f64") == 0 || (strcmp(to, "f32") == 0 && strcmp(from, "f64") != 0);
  return widens ? "extf" : "truncf";
}

value emit_cast(value x, const char *element) {
  if (strcmp(x.element, element) == 0)
    return x;
  const value result = define_value(x.shape, element, x.bound);
  EMIT("arith.%s %%%d : %s to %s\n", get_cast_name(x.element, element), x.id, TYPE(x),
       TYPE(result));
  return result;
}

value emit_zeros(shape shape, const char *element) {
  const value init = emit_empty(shape, element), zero = define_value(shape, element, 0);
  EMIT("arith.constant %s : %s\n", *element == 'i' ? "0" : "0.0", element);
  const value result = define_value(shape, element, 0);
  EMIT("linalg.fill ins(%%%d : %s) outs(%%%d : %s) -> %s\n", zero.id, element, init.id, TYPE(init),
       TYPE(init));
  return result;
}

value emit_reshape(value x, int axis, shape shape) {
  const bool splits = shape.rank > x.shape.rank;
  text groups = {"[[0"};
  for (int i = 1; i < x.shape.rank + splits; ++i)
    append_text(&groups, "%s%d", i == axis + 1 ? ", " : "], [", i);
  const value result = define_value(shape, "f32", x.bound);
  EMIT("tensor.%s_shape %%%d %s]]", splits ? "expand" : "collapse", x.id, groups.chars);
  if (splits)
    EMIT(" output_shape [%s]", format_sizes(shape).chars);
  EMIT(" : %s into %s\n", TYPE(x), TYPE(result));
  return result;
}

int define_size(dimension size) {
  if (!size.symbol)
    EMIT("  %%size%d = arith.constant %d : index\n", writer.next_id, size.size);
  return size.symbol ? size.symbol : writer.next_id++;
}
