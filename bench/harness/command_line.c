// Parses the options of a suite, and the lists and numbers in them.
#include "harness/command_line.h"

#include "support/options.h"

#include <err.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTION_COUNT = 32, USAGE_STATUS = 2 };

int parse_suite_options(int argc, char **argv, suite_option *options, bool accepts_positional,
                        void (*print_usage)(FILE *stream)) {
  struct option table[MAX_OPTION_COUNT + 2] = {{"help", no_argument, NULL, 'h'}};
  for (int i = 0; i < MAX_OPTION_COUNT && options[i].name; i++)
    table[i + 1] =
        (struct option){options[i].name, options[i].is_flag ? no_argument : required_argument};
  int key, index = 0;
  while ((key = getopt_long(argc, argv, "", table, &index)) == 0)
    options[index - 1].value = optarg ? optarg : "";
  if (key == -1 && (optind == argc || accepts_positional))
    return optind;
  print_usage(key == 'h' ? stdout : stderr);
  exit(key == 'h' ? EXIT_SUCCESS : USAGE_STATUS);
}

list split_list(const char *text, const char *separator) {
  list result = {0};
  do {
    const size_t length = strcspn(text, separator);
    if (result.count == MAX_LIST_LENGTH || length >= MAX_ITEM_BYTES)
      errx(USAGE_STATUS, "a list or an item is too long at '%s'", text);
    memcpy(result.items[result.count++], text, length);
    text += length;
  } while (*text++);
  return result;
}

list split_pair(const char *text, const char *separator) {
  const list pair = split_list(text, separator);
  if (pair.count != 2)
    errx(USAGE_STATUS, "'%s' is not two items separated by '%s'", text, separator);
  return pair;
}

int parse_count(const char *text) {
  const int value = parse_positive(text);
  if (!value)
    errx(USAGE_STATUS, "'%s' is not a positive integer", text);
  return value;
}
