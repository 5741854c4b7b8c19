// Random programs against the reference, on random instruction sets, threads and block sizes.
//
//   test-execution-generated [FIRST_SEED [COUNT]]      with a COUNT of 1, prints the program
#include "generator.h"

#include <stdio.h>
#include <stdlib.h>

static long first_seed = 0, seed_count = 30;

/// The JIT compiles for the instruction set that a new context has.
static void choose_isa(void) {
  const char *names[] = {"portable", "avx2", "avx512", "neon", "sme2"};
  sennit_context *context = sennit_context_create();
  while (sennit_context_set_isa(context, names[get_random_int(sizeof names / sizeof *names)]) !=
         SENNIT_OK)
    continue;
  setenv("SENNIT_ISA", sennit_context_isa(context), 1);
  sennit_context_destroy(context);
}

static void check_program(const random_program *program) {
  choose_isa();
  model *reference = parse_model(program->text, REFERENCE);
  model *pipeline = parse_model(program->text, get_random_int(5) ? MACRO_INSTR : CORE_OP);
  call_model(reference, program->arguments);
  for (int run = 0; run < 2; ++run) {
    assert_int_equal(sennit_context_set_threads(pipeline->context, 1 + get_random_int(4)),
                     SENNIT_OK);
    if (run > 0)
      sennit_context_set_blocking(pipeline->context,
                                  (sennit_blocking){1 + get_random_int(20), 1 + get_random_int(80),
                                                    1 + get_random_int(100)});
    call_model(pipeline, program->arguments);
    for (int i = 0; i < 2; ++i) {
      assert_memory_equal(pipeline->results[i].shape, reference->results[i].shape,
                          sizeof pipeline->results[i].shape);
      assert_close(pipeline->results[i], reference->results[i], i == 0 ? program->tolerance : 0);
    }
  }
}

static void test_programs_match_the_reference(void **state) {
  for (long seed = first_seed; seed < first_seed + seed_count; ++seed) {
    const random_program program = generate_program(seed);
    print_message("seed %ld\n", seed);
    if (seed_count == 1)
      puts(program.text);
    fflush(stdout);
    check_program(&program);
    free(program.text);
    release_all(state);
  }
}

int main(int argc, char **argv) {
  if (argc > 1)
    first_seed = strtol(argv[1], NULL, 10);
  if (argc > 2)
    seed_count = strtol(argv[2], NULL, 10);
  const struct CMUnitTest tests[] = {TEST(test_programs_match_the_reference)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
