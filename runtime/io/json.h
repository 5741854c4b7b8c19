// JSON as Python writes it, with Infinity and NaN, parsed within size limits.
#ifndef SENNIT_IO_JSON_H
#define SENNIT_IO_JSON_H

#include "io/file.h"

#include <jansson.h>

/// Returns the limit that `text` exceeds, or NULL. A parsed value takes far more memory than its
/// text, so the number of values is limited too.
const char *sennit_check_json_size(sennit_buffer text);

/// Parses a file as Python's json module does: the last of duplicate keys wins, and integers may
/// have any size.
sennit_status sennit_read_json(sennit_context *context, const char *path, json_t **json);

/// Jansson has only finite numbers. The others are objects such as {"__float__": "Infinity"}, which
/// is also how `transformers` saves them.
json_t *sennit_create_json_number(double number);

/// Returns false if `value` is not a number.
bool sennit_get_json_number(const json_t *value, double *number);

/// Returns false unless `value` is an integer from 0 to INT32_MAX.
bool sennit_get_json_count(const json_t *value, int64_t *count);

/// Whether `value` is a string that matches one of the NULL-terminated `globs`.
bool sennit_json_matches(const json_t *value, const char *const *globs);

/// Whether `value` is missing, null, false, zero, empty, or an array of such values.
bool sennit_json_is_disabled(const json_t *value);

#endif
