// Writes the one-matmul model that Sennit compiles for a comparison.
#include "backends/matmul_ir.h"

#include "harness/operands.h"
#include "sennit/files.h"

#include <inttypes.h>
#include <string.h>

// Narrow floats are passed as i8.
static sennit_type_text format_type(sennit_tensor tensor) {
  if (sennit_type_bytes(tensor.type) == 1)
    tensor.type = SENNIT_I8;
  return sennit_describe_dense(&tensor);
}

static bool is_scaled(const matrix *matrix) { return matrix->scales.type != SENNIT_NONE; }

static void print_format(FILE *out, const sennit_format *format) {
  fprintf(out, "<%s", sennit_type_name(format->element));
  if (format->scale != SENNIT_NONE)
    fprintf(out, ", %s, %" PRId64 "x%" PRId64, sennit_type_name(format->scale), format->block_rows,
            format->block_depth);
  fputc('>', out);
}

static void print_typed(FILE *out, const char *name, const matrix *matrix, const char *separator) {
  fprintf(out, "%%%s : tensor<%s>", name, format_type(matrix->elements).text);
  if (is_scaled(matrix))
    fprintf(out, "%s%%%s_scales : tensor<%s>", separator, name, format_type(matrix->scales).text);
}

static void print_operand(FILE *out, const char *side, const char *name, const matrix *matrix) {
  fprintf(out, "    %s", side);
  print_format(out, &matrix->operand.format);
  fputc('(', out);
  print_typed(out, name, matrix, " scales ");
  fputs(")\n", out);
}

static void print_parameter(FILE *out, const char *name, sennit_tensor tensor) {
  fprintf(out, "  %%%s = sennit.parameter \"%s\" : tensor<%s>\n", name, name,
          format_type(tensor).text);
}

char *write_matmul_ir(const problem *problem, bool weights_are_arguments) {
  char *text;
  size_t length;
  FILE *out = open_memstream(&text, &length);
  if (!out)
    errx(1, "out of memory");
  const matrix *weights = &problem->weights;
  const matrix x = describe_matrix(problem->activations.operand.format, SENNIT_DYNAMIC, problem->k);
  const sennit_type_text result =
      format_type((sennit_tensor){NULL, SENNIT_F32, 2, {SENNIT_DYNAMIC, problem->n}});

  fputs("func.func @matmul(", out);
  print_typed(out, "x", &x, ", ");
  if (weights_are_arguments) {
    fputs(", ", out);
    print_typed(out, "w", weights, ", ");
  }
  fprintf(out, ") -> tensor<%s> {\n", result.text);
  if (!weights_are_arguments) {
    print_parameter(out, "w", weights->elements);
    if (is_scaled(weights))
      print_parameter(out, "w_scales", weights->scales);
  }
  fprintf(out,
          "  %%c0 = arith.constant 0 : index\n"
          "  %%rows = tensor.dim %%x, %%c0 : tensor<%s>\n"
          "  %%empty = tensor.empty(%%rows) : tensor<%s>\n",
          format_type(x.elements).text, result.text);

  const bool quantizes = problem->quantize.element != SENNIT_NONE;
  const matrix lhs = quantizes ? describe_matrix(problem->quantize, SENNIT_DYNAMIC, problem->k) : x;
  if (quantizes) {
    fputs("  %q, %q_scales = sennit.quantize %x to", out);
    print_format(out, &problem->quantize);
    fprintf(out, " : tensor<%s> -> tensor<%s>, tensor<%s>\n", format_type(x.elements).text,
            format_type(lhs.elements).text, format_type(lhs.scales).text);
  }
  fputs("  %y = sennit.matmul_mx\n", out);
  print_operand(out, "lhs", quantizes ? "q" : "x", &lhs);
  print_operand(out, "rhs", "w", weights);
  fprintf(out,
          "    layout(nk) outs(%%empty : tensor<%s>) -> tensor<%s>\n"
          "  return %%y : tensor<%s>\n}\n",
          result.text, result.text, result.text);
  fclose(out);
  return text;
}
