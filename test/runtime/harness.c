// Runs every group of runtime tests on each instruction set that the CPU has.
//
//   sennit_runtime_test [--emulated] [--isa NAME] [--soft-bf16] [--only PATTERN]
#include "harness.h"

#include "core/context.h"
#include "kernels/kernel.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

sennit_context *context;
bool is_emulated;

static const sennit_isa *isa;
static unsigned features;
static uint64_t random_state;
static struct {
  void *address;
  size_t bytes;
} mappings[256];
static int mapping_count;

sennit_context *create_context(void) {
  sennit_context *created = sennit_context_create();
  assert_non_null(created);
  created->settings.cpu.features = features;
  created->settings.isa = isa;
  return created;
}

int set_up(void **state) {
  (void)state;
  context = create_context();
  random_state = 1;
  return 0;
}

int tear_down(void **state) {
  (void)state;
  sennit_context_destroy(context);
  free_guarded_buffers();
  return 0;
}

void assert_near(double actual, double expected, double tolerance) {
  if (!(fabs(actual - expected) <= tolerance * fabs(expected)))
    fail_msg("expected %.9g, actual %.9g", expected, actual);
}

void assert_status_ok(sennit_status status, const char *file, int line) {
  if (status != SENNIT_OK)
    fail_msg("%s:%d: %s", file, line, sennit_context_error(context));
}

void assert_status_fails(sennit_status status, const char *text, const char *file, int line) {
  if (status == SENNIT_OK || !strstr(sennit_context_error(context), text))
    fail_msg("%s:%d: expected an error with '%s', got status %d and '%s'", file, line, text,
             (int)status, sennit_context_error(context));
}

uint64_t get_random_bits(void) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return random_state >> 32;
}

int64_t get_random_int(int64_t low, int64_t high) {
  return low + (int64_t)(get_random_bits() % (uint64_t)(high - low + 1));
}

double get_random_gaussian(void) {
  double sum = 0;
  for (int i = 0; i < 4; ++i)
    sum += (double)get_random_bits() * 0x1p-32;
  return (sum - 2) * 1.7320508;
}

void *allocate_guarded(int64_t bytes) {
  const int64_t page_bytes = sysconf(_SC_PAGESIZE),
                usable_bytes = sennit_round_up(bytes, page_bytes);
  assert_true(mapping_count < COUNT_OF(mappings));
  char *memory = mmap(NULL, (size_t)(usable_bytes + page_bytes), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(memory != MAP_FAILED);
  assert_int_equal(mprotect(memory + usable_bytes, (size_t)page_bytes, PROT_NONE), 0);
  mappings[mapping_count].address = memory;
  mappings[mapping_count++].bytes = (size_t)(usable_bytes + page_bytes);
  return memset(memory + usable_bytes - bytes, 0xFF, (size_t)bytes);
}

void free_guarded_buffers(void) {
  while (mapping_count > 0) {
    --mapping_count;
    assert_int_equal(munmap(mappings[mapping_count].address, mappings[mapping_count].bytes), 0);
  }
}

static int run_groups(void) {
  char names[128];
  sennit_format_features(features, names, sizeof names);
  print_message("== %s, with features: %s\n", isa->name, names);
  const int sme2_failures = strcmp(isa->name, "sme2") == 0 ? run_sme2_tests() : 0;
  return sme2_failures + run_matmul_tests() + run_case_tests() + run_exact_tests() +
         run_gemm_tests() + run_quantize_tests() + run_context_tests() + run_moe_tests() +
         run_routing_tests() + run_overlap_tests() + run_affine_tests() + run_cliff_tests();
}

int main(int argc, char **argv) {
  static const struct option options[] = {{"emulated", no_argument, NULL, 'e'},
                                          {"isa", required_argument, NULL, 'i'},
                                          {"soft-bf16", no_argument, NULL, 'w'},
                                          {"only", required_argument, NULL, 'o'},
                                          {0}};
  const char *requested_isa = NULL;
  unsigned cpu_features = sennit_detect_cpu().features;
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    if (option == 'e')
      is_emulated = true;
    else if (option == 'i')
      requested_isa = optarg;
    else if (option == 'w')
      cpu_features |= SENNIT_FEATURE_AVX512_BF16;
    else if (option == 'o')
      cmocka_set_test_filter(optarg);
    else
      return 2;
  }

  int failure_count = 0, isa_count = 0;
  for (const sennit_isa *const *entry = sennit_isas; *entry; ++entry) {
    isa = *entry;
    if (isa->features & ~cpu_features || (requested_isa && strcmp(requested_isa, isa->name) != 0))
      continue;
    features = cpu_features;
    failure_count += run_groups();
    ++isa_count;
    // Rerun without the optional features, to reach the kernels of CPUs that lack them.
    unsigned optional = 0;
    for (const sennit_kernel *const *kernel = isa->kernels; *kernel; ++kernel)
      optional |= (*kernel)->features & cpu_features & ~isa->features;
    features = cpu_features & ~optional;
    if (optional && !is_emulated)
      failure_count += run_groups();
  }
  if (isa_count == 0) {
    print_message("skipped: this CPU lacks %s\n", requested_isa);
    return 77;
  }
  return failure_count != 0;
}
