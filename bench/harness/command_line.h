// Options, lists and numbers on the command line. Each function exits on an invalid one.
#ifndef SENNIT_BENCH_COMMAND_LINE_H
#define SENNIT_BENCH_COMMAND_LINE_H

#include <stdbool.h>
#include <stdio.h>

typedef struct suite_option {
  const char *name;
  const char *value; ///< The default, until the option is given. A flag that is given has "".
  bool is_flag;
} suite_option;

/// Sets the values of `options`, which end with a NULL name, and handles --help. Returns the index
/// of the first positional argument, which is an error unless `accepts_positional`.
int parse_suite_options(int argc, char **argv, suite_option *options, bool accepts_positional,
                        void (*print_usage)(FILE *stream));

enum { MAX_LIST_LENGTH = 64, MAX_ITEM_BYTES = 32 };

typedef struct list {
  char items[MAX_LIST_LENGTH][MAX_ITEM_BYTES];
  int count;
} list;

list split_list(const char *text, const char *separator);
list split_pair(const char *text, const char *separator);
int parse_count(const char *text);

#endif
