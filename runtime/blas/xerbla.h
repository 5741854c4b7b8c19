// Reporting an invalid argument to the host's error handler.
#ifndef SENNIT_BLAS_XERBLA_H
#define SENNIT_BLAS_XERBLA_H

/// Calls `xerbla_`, or prints a line if there is none. `position` counts from 1. `caller` is an
/// address in the code that called `routine`.
__attribute__((cold)) void sennit_report_fortran_error(const char *routine, int position,
                                                       const void *caller);

/// The same, but prefers `cblas_xerbla`.
__attribute__((cold)) void sennit_report_cblas_error(const char *routine, int position,
                                                     const void *caller);

#endif
