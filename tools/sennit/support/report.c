// Prints the results of `sennit bench`.
#include "report.h"

#include "process.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// The limits are measurements too, so a call can appear to exceed them slightly.
static double compute_roofline_fraction(const bench_report *report, const sennit_op_profile *ops,
                                        int64_t count, double seconds) {
  double min_seconds = 0;
  for (int64_t i = 0; i < count; i++)
    min_seconds += compute_min_seconds(&report->limits, &ops[i]);
  return seconds > 0 ? fmin(min_seconds / seconds, 1) : 0;
}

static double compute_total_roofline_fraction(const bench_report *report) {
  return compute_roofline_fraction(report, report->ops, report->op_count, report->median_seconds);
}

static const char *get_kernel_name(const sennit_op_profile *op) {
  return *op->kernel ? op->kernel : "none";
}

void print_report(const bench_report *report) {
  printf("@%s on %s, %d thread%s\n", report->entry, report->isa, report->threads,
         report->threads == 1 ? "" : "s");
  printf("call       %.4g ms, the median of %d ", report->median_seconds * 1e3, report->call_count);
  if (report->emulated)
    puts("under emulation, which says nothing of the hardware's speed");
  else
    printf("with cold weights, %.0f%% of the roofline\n",
           100 * compute_total_roofline_fraction(report));
  printf("load       %.4g ms for %.3g MB of constants\n", report->load_seconds * 1e3,
         (double)report->constant_bytes / 1e6);
  if (!report->emulated)
    print_limits(&report->limits);
  for (int64_t i = 0; i < report->op_count; i++) {
    const sennit_op_profile *op = &report->ops[i];
    printf("%s: %.4g ms, kernel %s", op->location, op->seconds * 1e3, get_kernel_name(op));
    if (!report->emulated && op->operations > 0)
      printf(", %.1f GOP/s, %.1f GB/s, %.0f%% of the roofline", op->operations / op->seconds / 1e9,
             op->bytes / op->seconds / 1e9,
             100 * compute_roofline_fraction(report, op, 1, op->seconds));
    putchar('\n');
  }
}

// A file name may be any bytes, but JSON is Unicode: a name that is not UTF-8 is percent-encoded.
static json_t *create_json_string(const char *text) {
  json_t *string = json_string(text);
  if (string)
    return string;
  char *encoded = allocate_array((int64_t)strlen(text) + 1, 3), *next = encoded;
  for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
    next += *byte < 0x80 ? snprintf(next, 4, "%c", *byte) : snprintf(next, 4, "%%%02X", *byte);
  string = json_string(encoded);
  free(encoded);
  return string;
}

static json_t *create_json_measurement(const bench_report *report, double value) {
  return report->emulated ? json_null() : json_real(value);
}

void print_json_report(const bench_report *report) {
  json_t *ops = json_array(), *peaks = json_object();
  for (int64_t i = 0; i < report->op_count; i++) {
    const sennit_op_profile *op = &report->ops[i];
    json_array_append_new(
        ops, json_pack("{s:o, s:s, s:f, s:f, s:f, s:o}", "location",
                       create_json_string(op->location), "kernel", get_kernel_name(op), "seconds",
                       op->seconds, "operations", op->operations, "bytes", op->bytes, "roofline",
                       create_json_measurement(
                           report, compute_roofline_fraction(report, op, 1, op->seconds))));
  }
  for (int i = 0; i < COMPUTE_TYPE_COUNT; i++)
    if (report->limits.peak[compute_types[i]] > 0)
      json_object_set_new(peaks, sennit_type_name(compute_types[i]),
                          json_real(report->limits.peak[compute_types[i]]));

  json_t *root = json_object();
  json_object_set_new(root, "entry", create_json_string(report->entry));
  json_object_set_new(root, "isa", json_string(report->isa));
  json_object_set_new(root, "threads", json_integer(report->threads));
  json_object_set_new(root, "emulated", json_boolean(report->emulated));
  json_object_set_new(root, "calls", json_integer(report->call_count));
  json_object_set_new(root, "median_seconds", json_real(report->median_seconds));
  json_object_set_new(root, "load_seconds", json_real(report->load_seconds));
  json_object_set_new(root, "constant_bytes", json_integer(report->constant_bytes));
  json_object_set_new(root, "roofline",
                      create_json_measurement(report, compute_total_roofline_fraction(report)));
  json_object_set_new(root, "peak", peaks);
  json_object_set_new(root, "bandwidth", create_json_measurement(report, report->limits.bandwidth));
  json_object_set_new(root, "ops", ops);
  json_dumpf(root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
  putchar('\n');
  json_decref(root);
}
