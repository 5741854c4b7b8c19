// Parses the values of options.
#include "options.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool is_random_input(const char *input) {
  return strcmp(input, "random") == 0 || strncmp(input, "random:", 7) == 0;
}

int parse_positive(const char *text) {
  char *end;
  const long value = strtol(text, &end, 10);
  return *end || value < 1 || value > INT_MAX ? 0 : (int)value;
}

bool parse_shape(const char *text, sennit_tensor *tensor) {
  tensor->rank = 0;
  while (isdigit((unsigned char)*text) && tensor->rank < SENNIT_MAX_RANK) {
    char *end;
    tensor->shape[tensor->rank++] = strtoll(text, &end, 10);
    if (*end != 'x')
      return *end == 0;
    text = end + 1;
  }
  return false;
}
