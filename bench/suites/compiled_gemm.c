// sennit-compare linalg and schedules: compiled u8 x s8 matmuls with warm operands, beside oneDNN.
#include "backends/sennit_backends.h"
#include "harness/command_line.h"
#include "harness/gemm_problem.h"
#include "suites/suites.h"
#include "support/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char linalg_model[] =
    "!a = tensor<%1$dx%3$dxi8>\n"
    "!a_i32 = tensor<%1$dx%3$dxi32>\n"
    "!b = tensor<%3$dx%2$dxi8>\n"
    "!c = tensor<%1$dx%2$dxi32>\n"
    "func.func @f(%%a: !a) -> !c {\n"
    "  %%b = sennit.parameter \"b\" : !b\n"
    "  %%zeros = arith.constant dense<0> : !c\n"
    "  %%unsigned = arith.extui %%a : !a to !a_i32\n"
    "  %%c = linalg.matmul ins(%%unsigned, %%b : !a_i32, !b) outs(%%zeros : !c) -> !c\n"
    "  return %%c : !c\n"
    "}";

static void add_model(comparison *comparison, sennit_context *context, const char *name,
                      sennit_compile_options source) {
  add_backend(comparison, name, &compiled_gemm_backend, gemm_tolerance);
  comparison->instances[comparison->count - 1].state = compile_gemm_model(context, &source);
}

/// The checker samples 64 elements, which could miss one wrong tile of a handwritten schedule.
static void compare_whole_results(const comparison *comparison, gemm_problem *gemm) {
  const int64_t bytes = gemm->base.m * gemm->base.n * (int64_t)sizeof(int32_t);
  void *expected = allocate(&gemm->base, bytes);
  gemm->base.call_count = 1;
  for (int i = 0; i < comparison->count; i++) {
    const backend_instance *instance = &comparison->instances[i];
    memset(gemm->c, 0x55, bytes);
    instance->backend->run(instance->state, &gemm->base);
    if (i == 0)
      memcpy(expected, gemm->c, bytes);
    if (memcmp(expected, gemm->c, bytes) != 0)
      errx(1, "the result of %s differs from that of %s", instance->name,
           comparison->instances[0].name);
  }
  sennit_free(expected);
}

static void compare_models(comparison *comparison, gemm_problem *gemm) {
  problem *base = &gemm->base;
  fill_gemm(gemm);
  const backend *onednn = load_backend("onednn-f32", "gemm_backend", false);
  add_backend(comparison, "oneDNN", onednn, gemm_tolerance);
  backend_instance *last = &comparison->instances[comparison->count - 1];
  if (onednn)
    last->state = onednn->create(base);
  compare_warm(comparison, base, gemm_checker, 1);
  compare_whole_results(comparison, gemm);

  printf("%" PRId64 " x %" PRId64 " x %" PRId64 " on %d threads, warm%s%s\n", base->m, base->n,
         base->k, base->thread_count, onednn ? "; oneDNN runs " : "", onednn ? last->method : "");
  printf("%-32s %10s %8s %8s%s\n", "", "us", "GOP/s", "speedup", onednn ? "  of oneDNN" : "");
  for (const backend_instance *instance = comparison->instances; instance <= last; instance++) {
    const double seconds = instance->timing.seconds;
    printf("%-32s %10.1f %8.1f %7.2fx", instance->name, seconds * 1e6,
           count_gemm_operations(gemm) / seconds / 1e9,
           comparison->instances[0].timing.seconds / seconds);
    if (onednn)
      printf(" %9.0f%%", 100 * last->timing.seconds / seconds);
    putchar('\n');
  }
  destroy_backends(comparison);
  sennit_context_destroy(base->context);
}

static void print_linalg_usage(FILE *stream) {
  fputs("usage: sennit-compare linalg [OPTION]...    A linalg.matmul of u8 by constant s8.\n"
        "  --shape MxNxK      (512x4096x4096)\n"
        "  --threads T        (2)\n",
        stream);
}

int run_linalg_suite(int argc, char **argv) {
  suite_option options[] = {{"shape", "512x4096x4096"}, {"threads", "2"}, {NULL}};
  parse_suite_options(argc, argv, options, false, print_linalg_usage);
  const list sizes = split_list(options[0].value, "x");
  if (sizes.count != 3)
    errx(2, "--shape is '%s', but must be MxNxK", options[0].value);
  const int m = parse_count(sizes.items[0]), n = parse_count(sizes.items[1]),
            k = parse_count(sizes.items[2]);
  gemm_problem gemm = {{create_context(), .m = m, .n = n, .k = k}, 'i'};
  set_thread_count(&gemm.base, parse_count(options[1].value));
  char text[2 * sizeof linalg_model];
  snprintf(text, sizeof text, linalg_model, m, n, k);
  comparison comparison = {0};
  add_model(&comparison, gemm.base.context, "linalg", (sennit_compile_options){.text = text});
  compare_models(&comparison, &gemm);
  return EXIT_SUCCESS;
}

static void read_model_shape(const sennit_program *program, problem *problem) {
  if (program->argument_count != 2 || program->result_count != 1)
    errx(1, "the model must have two arguments and one result");
  const sennit_tensor a = sennit_signature_tensor(&program->arguments[0]);
  const sennit_tensor b = sennit_signature_tensor(&program->arguments[1]);
  if (a.rank != 2 || a.shape[0] < 1 || a.shape[1] < 1 || b.rank != 4 || b.shape[0] < 1 ||
      b.shape[1] * 4 != a.shape[1] || b.shape[2] != 16 || b.shape[3] != 4 ||
      sennit_type_bytes(a.type) != 1 || sennit_type_bytes(b.type) != 1)
    errx(1, "the model must take bytes of the static shapes [M,K] and [N/16,K/4,16,4]");
  problem->m = a.shape[0];
  problem->n = 16 * b.shape[0];
  problem->k = a.shape[1];
}

static void print_schedules_usage(FILE *stream) {
  fputs("usage: [OMP_NUM_THREADS=N] sennit-compare schedules MODEL.mlir [SCHEDULE.mlir]...\n"
        "Times a u8 x s8 model like examples/vnni/matmul.mlir as plain loops, with the default\n"
        "pipeline and with each schedule.\n",
        stream);
}

int run_schedules_suite(int argc, char **argv) {
  const int first =
      parse_suite_options(argc, argv, &(suite_option){0}, true, print_schedules_usage);
  if (first == argc) {
    print_schedules_usage(stderr);
    return 2;
  }
  sennit_context *context = create_context();
  gemm_problem gemm = {{context}, 'i'};
  set_thread_count(&gemm.base, sennit_context_threads(context));
  const char *path = argv[first];
  comparison comparison = {0};
  add_model(&comparison, context, "plain loops (--reference)",
            (sennit_compile_options){.path = path, .reference = true});
  read_model_shape(get_gemm_program(comparison.instances[0].state), &gemm.base);
  add_model(&comparison, context, "automatic", (sennit_compile_options){.path = path});
  for (int i = first + 1; i < argc; i++)
    add_model(&comparison, context, argv[i],
              (sennit_compile_options){.path = path, .schedule = argv[i]});
  compare_models(&comparison, &gemm);
  return EXIT_SUCCESS;
}
