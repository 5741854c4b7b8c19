// Translates a Python regular expression to a POSIX extended one, and matches it.
#include "models/target_regex.h"

#include <ctype.h>
#include <regex.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/// regcomp duplicates the operand of each `+`, so nested ones take exponential memory.
enum { MAX_REGEX_BYTES = 2048, MAX_PLUS_COUNT = 8 };

/// The first entry that matches applies. NULL marks a construct without a safe equivalent.
static const char *const translations[][2] = {
    {"\\d", "[0-9]"}, {"\\w", "[A-Za-z0-9_]"}, {"(?:", "("}, {"*?", "*"}, {"+?", "+"}, {"(?", NULL},
    {"{", NULL},
};

/// Returns the length of the token at the start of `pattern`, or 0 if it is not supported.
static size_t translate_token(const char *pattern, const char **text, size_t *text_length) {
  for (size_t i = 0; i < sizeof translations / sizeof *translations; i++) {
    const size_t length = strlen(translations[i][0]);
    if (strncmp(pattern, translations[i][0], length) != 0)
      continue;
    *text = translations[i][1];
    *text_length = *text ? strlen(*text) : 0;
    return *text ? length : 0;
  }
  *text = pattern;
  *text_length = 1;
  if (*pattern == '\\') {
    *text_length = ispunct((unsigned char)pattern[1]) ? 2 : 0;
  } else if (*pattern == '[') {
    // The two dialects differ in what a backslash means inside a set.
    const size_t length = strcspn(pattern, "\\]");
    *text_length = pattern[length] == ']' ? length + 1 : 0;
  }
  return *text_length;
}

static bool translate_regex(const char *pattern, char posix[MAX_REGEX_BYTES]) {
  size_t length = (size_t)snprintf(posix, MAX_REGEX_BYTES, "^(");
  int plus_count = 0;
  while (*pattern) {
    const char *text;
    size_t text_length;
    const size_t token_length = translate_token(pattern, &text, &text_length);
    plus_count += *pattern == '+';
    if (!token_length || plus_count > MAX_PLUS_COUNT ||
        length + text_length + sizeof ")" > MAX_REGEX_BYTES)
      return false;
    memcpy(posix + length, text, text_length);
    length += text_length;
    pattern += token_length;
  }
  memcpy(posix + length, ")", sizeof ")");
  return true;
}

regex_result sennit_match_python_regex(const char *pattern, const char *name) {
  char posix[MAX_REGEX_BYTES];
  regex_t regex;
  if (!translate_regex(pattern, posix) || regcomp(&regex, posix, REG_EXTENDED | REG_NOSUB) != 0)
    return REGEX_UNSUPPORTED;
  const int result = regexec(&regex, name, 0, NULL, 0);
  regfree(&regex);
  return result == 0 ? REGEX_MATCH : result == REG_NOMATCH ? REGEX_NO_MATCH : REGEX_UNSUPPORTED;
}
