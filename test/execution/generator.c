// Builds a random program one random op at a time.
#include "generator.h"

#include "writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_RANK = 4,
  MAX_STEPS = 7,
  DYNAMIC_SIZES = 3,
  MAX_ELEMENTS = 60000,
  MAX_PRODUCTS = 4000000,
  /// Every format holds the integers up to this, and f32 holds the sums of their products.
  MAX_EXACT = 4,
  MAX_BOUND = 4096,
};

static struct {
  uint64_t random;
  dimension dynamic[DYNAMIC_SIZES];
  value arguments[MAX_TENSORS];
  int argument_count;
  value results[MAX_STEPS + 1];
  int result_count;
} state;

int get_random_int(int limit) {
  state.random = (state.random * 6364136223846793005U) + 1442695040888963407U;
  return (int)((state.random >> 33) % (uint64_t)limit);
}

#define CHOOSE(type, ...)                                                                          \
  (type[]){__VA_ARGS__}[get_random_int(sizeof((type[]){__VA_ARGS__}) / sizeof(type))]

static dimension choose_dimension(void) {
  if (get_random_int(4) == 0)
    return state.dynamic[get_random_int(DYNAMIC_SIZES)];
  return (dimension){CHOOSE(int, 1, 2, 3, 5, 8, 12, 16, 17, 30, 32, 33, 64, 70, 130)};
}

/// Half of all orders stay as they are, since those take the paths that copy nothing.
static order shuffle_order(order loops) {
  for (int i = get_random_int(2) ? loops.rank - 1 : 0; i > 0; --i) {
    const int other = get_random_int(i + 1), loop = loops.loops[i];
    loops.loops[i] = loops.loops[other];
    loops.loops[other] = loop;
  }
  return loops;
}

/// Takes values modulo 8, which loses less than clamping would.
static value limit_magnitude(value x, double bound) {
  if (x.bound <= bound)
    return x;
  return set_bound(emit_elementwise(x, "f32",
                                    "    %i = arith.fptosi %a0 : f32 to i32\n"
                                    "    %low = arith.trunci %i : i32 to i3\n"
                                    "    %r = arith.sitofp %low : i3 to f32\n"),
                   MAX_EXACT);
}

/// A hash of each element's indices. With static sizes it is known at load, as weights are.
static value hash_indices(shape shape) {
  text body = {""};
  append_text(&body, "    %%h0 = arith.constant %d : index\n", get_random_int(1000));
  for (int i = 0; i < shape.rank; ++i)
    append_text(
        &body,
        "    %%i%d = linalg.index %d : index\n"
        "    %%h%d = affine.apply affine_map<(h, i) -> ((h + i) * 37 mod 101)>(%%h%d, %%i%d)\n",
        i, i, i + 1, i, i);
  append_text(&body, "    %%low = arith.index_cast %%h%d : index to i3\n", shape.rank);
  append_text(&body, "    %%r = arith.sitofp %%low : i3 to f32\n");
  return set_bound(emit_generic(shape.rank, 0, NULL, NULL, emit_empty(shape, "f32"),
                                make_identity_order(shape.rank), body.chars),
                   MAX_EXACT);
}

/// An earlier result, an argument or a constant.
static value choose_tensor(shape shape) {
  for (int i = 0; i < state.result_count; ++i)
    if (is_same_shape(state.results[i].shape, shape) && get_random_int(2))
      return state.results[i];
  if (state.argument_count == MAX_TENSORS || get_random_int(2))
    return hash_indices(shape);
  return state.arguments[state.argument_count++] =
             (value){writer.next_id++, shape, "f32", MAX_EXACT};
}

static value choose_init(shape shape, const char *element) {
  return get_random_int(2) ? emit_zeros(shape, element) : emit_cast(choose_tensor(shape), element);
}

// Each step takes the last result, and returns it if it cannot be applied.

static value emit_binary_op(value x) {
  const order loops = make_identity_order(x.shape.rank), written = shuffle_order(loops);
  order read = {0};
  for (int loop = 0; loop < loops.rank; ++loop)
    if (get_random_int(4))
      add_loop(&read, loop);
  read = shuffle_order(read);
  const value inputs[] = {x,
                          limit_magnitude(choose_tensor(project_shape(x.shape, read)), MAX_EXACT)};
  const text indices[] = {format_list(loops, "d"), format_list(read, "d")};
  text body = {""};
  append_text(&body, "    %%r = arith.%s %%a0, %%a1 : f32\n",
              CHOOSE(const char *, "addf", "subf", "mulf", "maximumf"));
  return set_bound(emit_generic(loops.rank, 2, inputs, indices,
                                emit_empty(project_shape(x.shape, written), "f32"), written,
                                body.chars),
                   (x.bound + 1) * MAX_EXACT);
}

static value emit_transpose(value x) {
  const order permutation = shuffle_order(shuffle_order(make_identity_order(x.shape.rank)));
  const value init = emit_empty(project_shape(x.shape, permutation), "f32");
  const value result = define_value(init.shape, "f32", x.bound);
  EMIT("linalg.transpose ins(%%%d : %s) outs(%%%d : %s) permutation = [%s]\n", x.id, TYPE(x),
       init.id, TYPE(init), format_list(permutation, "").chars);
  return result;
}

/// Subtracts each row's sum or maximum, as normalizations do, or keeps only that.
static value emit_reduction(value x) {
  const order loops = make_identity_order(x.shape.rank);
  const int axis = get_random_int(2) ? loops.rank - 1 : get_random_int(loops.rank);
  order kept = {0};
  for (int loop = 0; loop < loops.rank; ++loop)
    if (loop != axis)
      add_loop(&kept, loop);
  x = limit_magnitude(x, (MAX_BOUND / (x.shape.sizes[axis].size + 1.0)) + MAX_EXACT);
  const value init = choose_init(project_shape(x.shape, kept), "f32");
  const text indices[] = {format_list(loops, "d"), format_list(kept, "d")};
  const char *body = get_random_int(2) ? "    %r = arith.addf %a0, %a1 : f32\n"
                                       : "    %r = arith.maximumf %a1, %a0 : f32\n";
  const double bound = (x.bound * (x.shape.sizes[axis].size + 1)) + init.bound;
  const value inputs[] = {
      x, set_bound(emit_generic(loops.rank, 1, &x, indices, init, kept, body), bound)};
  if (kept.rank > 0 && get_random_int(3) == 0)
    return inputs[1];
  return set_bound(emit_generic(loops.rank, 2, inputs, indices, emit_empty(x.shape, "f32"), loops,
                                "    %r = arith.subf %a0, %a1 : f32\n"),
                   bound);
}

static value emit_expand_shape(value x) {
  const int axis = get_random_int(x.shape.rank), factor = CHOOSE(int, 1, 2, 4, 8);
  const dimension whole = x.shape.sizes[axis];
  if (x.shape.rank == MAX_RANK || whole.symbol || whole.size % factor != 0)
    return x;
  shape shape = {x.shape.rank + 1};
  for (int i = 0; i < shape.rank; ++i)
    shape.sizes[i] = x.shape.sizes[i - (i > axis)];
  shape.sizes[axis].size /= factor;
  shape.sizes[axis + 1].size = factor;
  return emit_reshape(x, axis, shape);
}

/// Often undone after one op, as exporters merge the batch and the tokens.
static value emit_collapse_shape(value x) {
  if (x.shape.rank == 1)
    return x;
  const int axis = get_random_int(x.shape.rank - 1);
  const dimension *parts = &x.shape.sizes[axis];
  shape shape = {x.shape.rank - 1};
  for (int i = 0; i < shape.rank; ++i)
    shape.sizes[i] = x.shape.sizes[i + (i > axis)];
  shape.sizes[axis] = (dimension){parts[0].size * parts[1].size};
  if (parts[0].symbol || parts[1].symbol) {
    const int outer = define_size(parts[0]), inner = define_size(parts[1]);
    shape.sizes[axis].symbol = writer.next_id++;
    EMIT("  %%size%d = arith.muli %%size%d, %%size%d : index\n", shape.sizes[axis].symbol, outer,
         inner);
  }
  const value merged = emit_reshape(x, axis, shape);
  if (get_random_int(2))
    return merged;
  const value result = emit_binary_op(merged);
  return is_same_shape(result.shape, shape) ? emit_reshape(result, axis, x.shape) : result;
}

static value emit_pad(value x) {
  order low = {x.shape.rank}, high = low;
  shape shape = x.shape;
  text indices = {""};
  for (int i = 0; i < shape.rank; ++i) {
    if (!shape.sizes[i].symbol)
      shape.sizes[i].size +=
          (low.loops[i] = get_random_int(2)) + (high.loops[i] = get_random_int(3));
    append_text(&indices, "%s%%i%d: index", i ? ", " : "", i);
  }
  const value result = define_value(shape, "f32", x.bound);
  EMIT("tensor.pad %%%d low[%s] high[%s] {\n  ^bb0(%s):\n    tensor.yield %%one : f32\n  } : %s to "
       "%s\n",
       x.id, format_list(low, "").chars, format_list(high, "").chars, indices.chars, TYPE(x),
       TYPE(result));
  return result;
}

static value emit_slice(value x) {
  order offsets = {x.shape.rank}, strides = offsets;
  shape shape = x.shape;
  for (int i = 0; i < shape.rank; ++i) {
    dimension *size = &shape.sizes[i];
    const bool is_sliced = !size->symbol && size->size > 2 && get_random_int(2);
    offsets.loops[i] = is_sliced ? get_random_int(3) : 0;
    strides.loops[i] = is_sliced ? 1 + get_random_int(2) : 1;
    if (is_sliced)
      size->size = ((size->size - offsets.loops[i] - 1) / strides.loops[i]) + 1;
  }
  const value result = define_value(shape, "f32", x.bound);
  EMIT("tensor.extract_slice %%%d[%s] [%s] [%s] : %s to %s\n", x.id, format_list(offsets, "").chars,
       format_sizes(shape).chars, format_list(strides, "").chars, TYPE(x), TYPE(result));
  return result;
}

typedef struct contraction {
  shape loops;
  text lhs;
  order rhs, result, k;
} contraction;

/// Each dimension of `x` is a batch, a row, part of K, or the image that a window slides over.
static contraction choose_contraction(shape x) {
  contraction chosen = {x};
  const bool convolves = get_random_int(3) == 0;
  for (int loop = 0, windows = 0; loop < x.rank; ++loop) {
    append_text(&chosen.lhs, "%sd%d", loop ? ", " : "", loop);
    const int taps = 1 + get_random_int(3), stride = 1 + get_random_int(2),
              dilation = 1 + (get_random_int(4) == 0);
    const int valid_size = x.sizes[loop].size - ((taps - 1) * dilation);
    if (convolves && windows < 2 && !x.sizes[loop].symbol && valid_size > 0 && get_random_int(4)) {
      const int tap = x.rank + windows++;
      append_text(&chosen.lhs, " * %d + d%d * %d", stride, tap, dilation);
      chosen.loops.sizes[loop].size = ((valid_size - 1) / stride) + 1;
      chosen.loops.sizes[chosen.loops.rank++] = (dimension){taps};
      add_loop(&chosen.result, loop);
      add_loop(&chosen.k, tap);
      add_loop(&chosen.rhs, tap);
    } else if (get_random_int(4) < (loop + 1 == x.rank ? 3 : 1)) {
      add_loop(&chosen.k, loop);
      add_loop(&chosen.rhs, loop);
    } else {
      add_loop(&chosen.result, loop);
      if (get_random_int(3) < (loop == 0 && x.rank > 2 ? 2 : 0) + (get_random_int(4) == 0))
        add_loop(&chosen.rhs, loop);
    }
  }
  for (int columns = CHOOSE(int, 0, 1, 1, 1, 1, 2); columns > 0; --columns) {
    add_loop(&chosen.rhs, chosen.loops.rank);
    add_loop(&chosen.result, chosen.loops.rank);
    chosen.loops.sizes[chosen.loops.rank++] = choose_dimension();
  }
  chosen.rhs = shuffle_order(chosen.rhs);
  chosen.result = shuffle_order(chosen.result);
  return chosen;
}

/// Scales of 1 and 2 for each 32 of the weights along K, and their indices.
static value choose_scales(const contraction *chosen, text *indices) {
  shape shape = project_shape(chosen->loops, chosen->rhs);
  for (int i = 0; i < shape.rank; ++i) {
    const bool is_k = chosen->rhs.loops[i] == chosen->k.loops[0];
    append_text(indices, "%sd%d%s", i ? ", " : "", chosen->rhs.loops[i],
                is_k ? " floordiv 32" : "");
    if (is_k)
      shape.sizes[i].size = (shape.sizes[i].size + 31) / 32;
  }
  return emit_elementwise(choose_tensor(shape), "f8E8M0FNU",
                          "    %up = arith.cmpf oge, %a0, %one : f32\n"
                          "    %code = arith.select %up, %code_of_2, %code_of_1 : i8\n"
                          "    %r = arith.bitcast %code : i8 to f8E8M0FNU\n");
}

static value emit_contraction(value x) {
  const contraction chosen = choose_contraction(x.shape);
  const shape shape = project_shape(chosen.loops, chosen.result);
  if (shape.rank == 0 || shape.rank > MAX_RANK || chosen.rhs.rank > MAX_RANK ||
      count_elements(shape) > MAX_ELEMENTS || count_elements(chosen.loops) > MAX_PRODUCTS)
    return x;
  const char *accumulator_type = CHOOSE(const char *, "f32", "f32", "f32", "f32", "f64", "i32");
  const bool is_scaled = strcmp(accumulator_type, "f32") == 0 && chosen.k.rank == 1 &&
                         !chosen.loops.sizes[chosen.k.loops[0]].symbol && get_random_int(4) == 0;
  value inputs[3] = {x, choose_tensor(project_shape(chosen.loops, chosen.rhs))};
  text indices[3] = {chosen.lhs, format_list(chosen.rhs, "d")}, body = {""};
  const char *operands[] = {"%a0", "%a1"};
  for (int i = 0; i < 2; ++i) {
    const char *element = CHOOSE(const char *, "f8E4M3FN", "f8E5M2", "f4E2M1FN");
    if (!is_scaled || i == 0)
      element = *accumulator_type == 'i'
                    ? "i8"
                    : CHOOSE(const char *, "f32", "f32", "f32", "bf16", "f16", "i8", element);
    inputs[i] = emit_cast(limit_magnitude(inputs[i], MAX_EXACT), element);
    if (is_scaled && i == 1)
      append_text(&body, "    %%x1 = arith.scaling_extf %%a1, %%a2 : %s, f8E8M0FNU to f32\n",
                  element);
    else if (strcmp(element, accumulator_type) != 0)
      append_text(&body, "    %%x%d = arith.%s %%a%d : %s to %s\n", i,
                  get_cast_name(element, accumulator_type), i, element, accumulator_type);
    else
      continue;
    operands[i] = i ? "%x1" : "%x0";
  }
  if (is_scaled)
    inputs[2] = choose_scales(&chosen, &indices[2]);
  append_text(&body, "    %%p = arith.mul%c %s, %s : %s\n    %%r = arith.add%c %%a%d, %%p : %s\n",
              *accumulator_type, operands[0], operands[1], accumulator_type, *accumulator_type,
              2 + is_scaled, accumulator_type);
  const value init = choose_init(shape, accumulator_type);
  const value result = emit_generic(chosen.loops.rank, 2 + is_scaled, inputs, indices, init,
                                    chosen.result, body.chars);
  const double k = count_elements(project_shape(chosen.loops, chosen.k));
  return emit_cast(set_bound(result, init.bound + (2 * MAX_EXACT * MAX_EXACT * k)), "f32");
}

/// An operand of a sennit matmul, which may be quantized. That rounds none of its values.
static text write_operand(value x) {
  x = limit_magnitude(x, MAX_EXACT);
  text operand = {""};
  const char *element =
      CHOOSE(const char *, "f32", "bf16", "f16", "e4m3", "e2m3", "e2m1", "mxint8");
  if (strchr(element, 'f')) {
    x = emit_cast(x, element);
    append_text(&operand, "<%s>(%%%d : %s)", element, x.id, TYPE(x));
    return operand;
  }
  const value quantized = {writer.next_id++, x.shape, "i8"};
  value scales = {writer.next_id++, x.shape, "i8"};
  dimension *blocks = &scales.shape.sizes[x.shape.rank - 1];
  blocks->size = (blocks->size + 31) / 32;
  EMIT("  %%%d, %%%d = sennit.quantize %%%d to<%s, e8m0, 1x32> : %s -> %s, %s\n", quantized.id,
       scales.id, x.id, element, TYPE(x), TYPE(quantized), TYPE(scales));
  append_text(&operand, "<%s, e8m0, 1x32>(%%%d : %s scales %%%d : %s)", element, quantized.id,
              TYPE(quantized), scales.id, TYPE(scales));
  return operand;
}

static value emit_matmul_mx(value x) {
  const dimension rows = x.shape.sizes[0], k = x.shape.sizes[1], columns = choose_dimension();
  if (x.shape.rank != 2 || count_elements(x.shape) * columns.size > MAX_PRODUCTS)
    return x;
  const bool is_grouped = get_random_int(2);
  const text lhs = write_operand(x);
  const text rhs = write_operand(
      choose_tensor(is_grouped ? (shape){3, {{3}, columns, k}} : (shape){2, {columns, k}}));
  const value init = choose_init((shape){2, {rows, columns}}, "f32");
  text counts = {""};
  if (is_grouped) {
    const int first = get_random_int(rows.size + 1);
    append_text(&counts, "counts(%%%d : tensor<3xi64>)", define_value(x.shape, "i64", 0).id);
    EMIT("arith.constant dense<[%d, 0, %d]> : tensor<3xi64>\n", first,
         get_random_int(rows.size - first + 1));
  }
  const value result =
      define_value(init.shape, "f32", init.bound + (MAX_EXACT * MAX_EXACT * k.size));
  EMIT("sennit.%s lhs%s\n    rhs%s layout(nk) %s outs(%%%d : %s) -> %s\n",
       is_grouped ? "group_matmul" : "matmul_mx", lhs.chars, rhs.chars, counts.chars, init.id,
       TYPE(init), TYPE(init));
  return result;
}

static value apply_function(value x) {
  x = limit_magnitude(x, MAX_EXACT);
  const char *function = CHOOSE(const char *, "exp", "tanh", "erf", NULL);
  const value result = define_value(x.shape, "f32", 0);
  if (function)
    EMIT("math.%s %%%d : %s\n", function, x.id, TYPE(x));
  else
    EMIT("linalg.softmax dimension(%d) ins(%%%d : %s) outs(%%%d : %s) -> %s\n",
         get_random_int(x.shape.rank), x.id, TYPE(x), x.id, TYPE(x), TYPE(x));
  return result;
}

/// The first arguments only give the dynamic sizes.
static void start_body(void) {
  EMIT("  %%c0 = arith.constant 0 : index\n  %%one = arith.constant 1.0 : f32\n"
       "  %%code_of_1 = arith.constant 127 : i8\n  %%code_of_2 = arith.constant 128 : i8\n");
  for (int i = 0; i < DYNAMIC_SIZES; ++i) {
    state.dynamic[i] = (dimension){CHOOSE(int, 0, 1, 2, 4, 7, 9, 16, 19, 33, 45, 67), i + 1};
    state.arguments[state.argument_count++] =
        (value){writer.next_id++, {1, {state.dynamic[i]}}, "f32"};
    EMIT("  %%size%d = tensor.dim %%%d, %%c0 : tensor<?xf32>\n", i + 1, i);
  }
  writer.next_id = DYNAMIC_SIZES + 1;
  shape shape;
  do {
    shape.rank = CHOOSE(int, 1, 2, 2, 2, 3, 3, 3, 4);
    for (int i = 0; i < shape.rank; ++i)
      shape.sizes[i] = choose_dimension();
  } while (count_elements(shape) > MAX_ELEMENTS);
  state.results[state.result_count++] = state.arguments[state.argument_count++] =
      (value){writer.next_id++, shape, "f32", MAX_EXACT};
}

static sennit_tensor generate_tensor(shape shape) {
  int64_t sizes[MAX_LOOPS];
  for (int i = 0; i < shape.rank; ++i)
    sizes[i] = shape.sizes[i].size;
  const sennit_tensor tensor = make_float_tensor(0, shape.rank, sizes);
  for (int64_t i = 0; i < get_element_count(tensor); ++i)
    ((float *)tensor.data)[i] = (float)(get_random_int((2 * MAX_EXACT) + 1) - MAX_EXACT);
  return tensor;
}

random_program generate_program(uint64_t seed) {
  typedef value (*step)(value);
  char *body;
  size_t length;
  memset(&state, 0, sizeof state);
  state.random = seed * 0x9E3779B97F4A7C15U;
  writer = (struct writer){open_memstream(&body, &length)};
  start_body();
  value last = state.results[0];
  for (int steps = 2 + get_random_int(MAX_STEPS - 1); state.result_count <= steps;) {
    const value next =
        CHOOSE(step, emit_contraction, emit_contraction, emit_contraction, emit_matmul_mx,
               emit_matmul_mx, emit_binary_op, emit_binary_op, emit_transpose, emit_reduction,
               emit_expand_shape, emit_collapse_shape, emit_pad, emit_slice)(last);
    if (next.id != last.id)
      last = state.results[state.result_count++] = limit_magnitude(next, MAX_BOUND);
  }
  // The math functions are approximated.
  random_program program = {.tolerance = get_random_int(3) ? 0 : 1e-4};
  if (program.tolerance > 0)
    last = apply_function(last);
  const value other = state.results[get_random_int(2) ? 0 : get_random_int(state.result_count)];
  fclose(writer.body);

  FILE *file = open_memstream(&program.text, &length);
  for (int i = 0; i < state.argument_count; ++i) {
    fprintf(file, "%s%%%d: %s", i ? ", " : "func.func @f(", state.arguments[i].id,
            TYPE(state.arguments[i]));
    program.arguments[i] = generate_tensor(state.arguments[i].shape);
  }
  fprintf(file, ") -> (%s, %s) {\n%s  return %%%d, %%%d : %s, %s\n}\n", TYPE(last), TYPE(other),
          body, last.id, other.id, TYPE(last), TYPE(other));
  fclose(file);
  free(body);
  return program;
}
