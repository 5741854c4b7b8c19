// libFuzzer on the command line. Zero bytes separate its arguments.
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>

// The parser ends the process after help or a usage error, without freeing its memory.
static jmp_buf after_exit;
static int exit_status, block_count;
static void *blocks[8];

static _Noreturn void exit_parser(int status) {
  exit_status = status;
  longjmp(after_exit, 1);
}

static void *allocate_block(int64_t count, int64_t size) {
  return blocks[block_count++] = calloc(count + 1, size);
}

#define exit exit_parser
#define allocate_array allocate_block
#define free(block) (void)(block)
#include "../../tools/sennit/support/command_line.c" // NOLINT(bugprone-suspicious-include)
#undef free

#include "commands/table.h"

static void assert_true(bool condition) {
  if (!condition)
    abort();
}

static void check_options(int count, char **arguments) {
  const options parsed = parse_options(commands, count, arguments);
  assert_true(!parsed.model == (parsed.command->operand != MODEL));
  assert_true(!parsed.checkpoint == (parsed.command->operand != CHECKPOINT));
  assert_true(parsed.checkpoint ? parsed.layer >= 0 : parsed.layer == -1);
  assert_true(parsed.command->handler || parsed.checkpoint || parsed.destination);
  assert_true(parsed.threads >= 0 && parsed.emulated_bits % 128 == 0 &&
              parsed.emulated_bits <= 2048);
  assert_true(parsed.inputs.count + parsed.outputs.count + parsed.expected.count < count);
}

static void check_shape(const char *argument) {
  sennit_tensor tensor;
  if (!parse_shape(argument, &tensor))
    return;
  assert_true(tensor.rank >= 1 && tensor.rank <= SENNIT_MAX_RANK);
  for (int64_t i = 0; i < tensor.rank; i++)
    assert_true(tensor.shape[i] >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  enum { MAX_ARGUMENTS = 64 };
  char *arguments[MAX_ARGUMENTS + 1] = {"sennit"};
  int count = 1;
  // Each argument has its own allocation, so that reading past one is caught.
  for (size_t offset = 0; offset < size && count < MAX_ARGUMENTS;
       offset += strlen(arguments[count++]) + 1) {
    arguments[count] = strndup((const char *)data + offset, size - offset);
    check_shape(arguments[count]);
  }
  optind = 0;
  if (setjmp(after_exit) == 0)
    check_options(count, arguments);
  else
    assert_true(exit_status == EXIT_SUCCESS || exit_status == EXIT_USAGE);
  while (block_count > 0)
    free(blocks[--block_count]);
  for (int i = 1; i < count; i++)
    free(arguments[i]);
  return 0;
}
