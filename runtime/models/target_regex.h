// Matches module names against the Python regular expressions of a quantization config.
#ifndef SENNIT_MODELS_TARGET_REGEX_H
#define SENNIT_MODELS_TARGET_REGEX_H

typedef enum regex_result { REGEX_NO_MATCH, REGEX_MATCH, REGEX_UNSUPPORTED } regex_result;

/// Python's `re.match(pattern, name)`, for the patterns that have a POSIX equivalent.
regex_result sennit_match_python_regex(const char *pattern, const char *name);

#endif
