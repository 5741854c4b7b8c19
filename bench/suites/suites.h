// The suites of sennit-compare. Each takes the arguments of main, and returns its exit status.
#ifndef SENNIT_BENCH_SUITES_H
#define SENNIT_BENCH_SUITES_H

int run_matmul_suite(int argc, char **argv);
int run_quantized_suite(int argc, char **argv);
int run_cliffs_suite(int argc, char **argv);
int run_moe_suite(int argc, char **argv);
int run_blas_suite(int argc, char **argv);
int run_linalg_suite(int argc, char **argv);
int run_schedules_suite(int argc, char **argv);

#endif
