// Parses the command line, and prints help.
#include "command_line.h"

#include "process.h"
#include "sennit/quantize.h"
#include "sennit/version.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, DEFAULT_EMULATED_BITS = 512 };

static const struct {
  char key;
  const char *name, *value, *help;
} option_table[] = {
    {'e', "entry", "F", "the function to run; by default the only public one"},
    {'s', "schedule", "FILE", "transform ops that tile and tensorize the model by hand"},
    {'p', "params", "PATH", "a safetensors or GGUF file, a directory, or `random`"},
    {'i', "input", "X.npy", "the next argument; or `random`, or `random:512x2880`"},
    {'o', "output", "Y.npy", "where to write the next result; also -o"},
    {'x', "expect", "R.npy", "what the next result must match"},
    {'O', "output", "FILE", "the file to write; also -o"},
    {'T', "target", "TRIPLE",
     "such as aarch64-linux-gnu or arm64-apple-darwin; by default this machine"},
    {'N', "name", "NAME", "what the C functions' names start with; by default the output's name"},
    {'w', "weights", "FORMAT",
     "lossy: quantize at load to " SENNIT_MX_NAMES "; import also takes int8 and nvfp4"},
    {'t', "threads", "N", "by default one for each CPU"},
    {'a', "isa", "NAME", "portable, avx2, avx512, neon or sme2; also SENNIT_ISA"},
    {'m', "emulate", "sme2[:BITS]", "run under QEMU with an Apple M4's features (512 bits)"},
    {'r', "reference", NULL, "run the ops as plain loops in f64, with no kernel"},
    {'j', "json", NULL, "print one JSON object"},
    {'l', "layer", "N", "the layer's index, from 0"},
    {'A', "activations", "TYPE", "f32 (the default), or round them to bf16, int8 or int8_256"},
    {'n', "no-router", NULL, "take each token's ids and weights as arguments"},
    {'h', "help", NULL, "print this help"},
};
enum { OPTION_COUNT = sizeof option_table / sizeof *option_table };

static _Noreturn __attribute__((format(printf, 2, 3))) void
exit_with_usage_error(const command *command, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("sennit: ", stderr);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fprintf(stderr, " (see `sennit %s%s--help`)\n", command ? command->name : "", command ? " " : "");
  exit(EXIT_USAGE);
}

static _Noreturn void print_commands(const command *commands) {
  puts("usage: sennit COMMAND [MODEL.mlir | CHECKPOINT] [OPTION]...\n");
  for (int i = 0; commands[i].name; i++)
    printf("  %-8s %s\n", commands[i].name, commands[i].summary);
  puts("\n`sennit COMMAND --help` lists a command's options, and `sennit --version` prints the "
       "version.");
  exit(EXIT_SUCCESS);
}

static _Noreturn void print_options(const command *command) {
  printf("usage: sennit %s%s [OPTION]...\n%s\n\n", command->name,
         (const char *[]){"", " MODEL.mlir", " CHECKPOINT"}[command->operand], command->summary);
  for (int i = 0; i < OPTION_COUNT; i++)
    if (strchr(command->option_keys, option_table[i].key))
      printf("  --%s %-*s %s\n", option_table[i].name, 20 - (int)strlen(option_table[i].name),
             option_table[i].value ? option_table[i].value : "", option_table[i].help);
  printf("\nexample: sennit %s %s\n", command->name, command->example);
  exit(EXIT_SUCCESS);
}

/// `topic` is the argument after `name`, if any.
static const command *find_command(const command *commands, const char *name, const char *topic) {
  if (!name)
    exit_with_usage_error(NULL, "a command is missing");
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
    if (topic)
      print_options(find_command(commands, topic, NULL));
    print_commands(commands);
  }
  if (strcmp(name, "--version") == 0) {
    puts("sennit " SENNIT_VERSION);
    exit(EXIT_SUCCESS);
  }
  for (int i = 0; commands[i].name; i++)
    if (strcmp(name, commands[i].name) == 0)
      return &commands[i];
  exit_with_usage_error(NULL, "unknown command '%s'", name);
}

static int parse_emulated_bits(const char *text) {
  if (strcmp(text, "sme2") == 0)
    return DEFAULT_EMULATED_BITS;
  const int bits = strncmp(text, "sme2:", 5) == 0 ? parse_positive(text + 5) : 0;
  return bits >= 128 && bits <= 2048 && (bits & (bits - 1)) == 0 ? bits : 0;
}

static sennit_type parse_activations(const char *text) {
  if (strcmp(text, "int8") == 0 || strcmp(text, "int8_256") == 0)
    return SENNIT_I8;
  if (strcmp(text, "bf16") == 0)
    return SENNIT_BF16;
  return strcmp(text, "f32") == 0 ? SENNIT_F32 : SENNIT_NONE;
}

static void set_option(options *options, int key, const char *value) {
  switch (key) {
  case 'e':
    options->entry = value + (*value == '@');
    break;
  case 's':
    options->schedule = value;
    break;
  case 'p':
    options->random_params = strcmp(value, "random") == 0;
    options->params = options->random_params ? NULL : value;
    break;
  case 'i':
    options->inputs.paths[options->inputs.count++] = strcmp(value, "-") == 0 ? "/dev/stdin" : value;
    break;
  case 'l':
    options->layer = parse_positive(value);
    if (!options->layer && value[strspn(value, "0")])
      exit_with_usage_error(options->command, "--layer takes a number from 0, not '%s'", value);
    break;
  case 'w':
    options->weights = value;
    if (!sennit_parse_weight_format(value).element)
      exit_with_usage_error(options->command,
                            "--weights takes " SENNIT_WEIGHT_FORMAT_NAMES ", not '%s'", value);
    break;
  case 'A':
    options->activations = parse_activations(value);
    options->activation_block_k = strcmp(value, "int8_256") == 0 ? 256 : 0;
    if (!options->activations)
      exit_with_usage_error(options->command,
                            "--activations takes f32, bf16, int8 or int8_256, not '%s'", value);
    break;
  case 'n':
    options->no_router = true;
    break;
  case 'o':
    options->outputs.paths[options->outputs.count++] = value;
    break;
  case 'x':
    options->expected.paths[options->expected.count++] = value;
    break;
  case 'O':
    if (options->destination)
      exit_with_usage_error(options->command, "there can be only one output");
    options->destination = value;
    break;
  case 'T':
    options->target = value;
    break;
  case 'N':
    options->name = value;
    break;
  case 't':
    options->threads = parse_positive(value);
    if (!options->threads)
      exit_with_usage_error(options->command, "--threads takes a positive number, not '%s'", value);
    break;
  case 'a':
    options->isa = value;
    break;
  case 'm':
    options->emulated_bits = parse_emulated_bits(value);
    if (!options->emulated_bits)
      exit_with_usage_error(
          options->command,
          "--emulate takes sme2 or sme2:BITS with 128, 256, 512, 1024 or 2048, not '%s'", value);
    break;
  case 'r':
    options->reference = true;
    break;
  case 'j':
    options->json = true;
    break;
  default:
    print_options(options->command);
  }
}

options parse_options(const command *commands, int argc, char **argv) {
  const command *command =
      find_command(commands, argc > 1 ? argv[1] : NULL, argc > 2 ? argv[2] : NULL);
  options result = {.command = command, .layer = -1};
  result.inputs.paths = allocate_array(argc, sizeof(char *));
  result.outputs.paths = allocate_array(argc, sizeof(char *));
  result.expected.paths = allocate_array(argc, sizeof(char *));

  struct option accepted[OPTION_COUNT + 1] = {0};
  for (int i = 0, count = 0; i < OPTION_COUNT; i++)
    if (strchr(command->option_keys, option_table[i].key))
      accepted[count++] = (struct option){option_table[i].name,
                                          option_table[i].value ? required_argument : no_argument,
                                          NULL, option_table[i].key};

  // The leading '-' makes getopt_long return operands in order, as key 1, without permuting argv.
  const char **operands = allocate_array(argc, sizeof(char *));
  int operand_count = 0;
  const bool writes_file = strchr(command->option_keys, 'O');
  const char *short_options = strpbrk(command->option_keys, "oO") ? "-:ho:" : "-:h";
  argc--, argv++;
  for (int key, index = 1; (key = getopt_long(argc, argv, short_options, accepted, NULL)) != -1;
       index = optind) {
    if (key == '?')
      exit_with_usage_error(command, "unknown option '%s'", argv[index]);
    if (key == ':' || (key != 1 && optarg && !*optarg))
      exit_with_usage_error(command, "option '%s' needs a value", argv[index]);
    if (key == 1)
      operands[operand_count++] = optarg;
    else
      set_option(&result, writes_file && key == 'o' ? 'O' : key, optarg ? optarg : "");
  }
  while (optind < argc)
    operands[operand_count++] = argv[optind++];
  const int expected_count = command->operand != NO_OPERAND;
  if (operand_count < expected_count)
    exit_with_usage_error(command, "a %s is missing",
                          command->operand == MODEL ? "model" : "checkpoint");
  if (operand_count > expected_count)
    exit_with_usage_error(command, "unexpected operand '%s'", operands[expected_count]);
  if (command->operand == CHECKPOINT && result.layer < 0)
    exit_with_usage_error(command, "--layer is missing");
  if (!command->handler && command->operand == MODEL && !result.destination)
    exit_with_usage_error(command, "-o FILE is missing");
  *(command->operand == CHECKPOINT ? &result.checkpoint : &result.model) = operands[0];
  free(operands);
  return result;
}
