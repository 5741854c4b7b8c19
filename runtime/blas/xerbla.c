// Finds and calls the host's error handlers. Defining any here would, when the library is
// preloaded, replace them for every other BLAS and LAPACK routine too.
#include "blas/xerbla.h"

#include "sennit/blas.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifdef __ELF__
// The linker exports an executable's definitions only if a shared library refers to them.
#pragma weak xerbla_
#pragma weak cblas_xerbla
extern __attribute__((weak, visibility("default"))) int RowMajorStrg;
static __attribute__((used, retain))
const void *const references[] = {xerbla_, cblas_xerbla, &RowMajorStrg};
#endif

/// Searches the global scope, then the caller's library and its dependencies, which may have been
/// loaded with RTLD_LOCAL.
static void *find_symbol(const char *name, const void *caller) {
  void *symbol = dlsym(RTLD_DEFAULT, name);
  Dl_info info;
  if (!symbol && dladdr(caller, &info)) {
    void *library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
      symbol = dlsym(library, name);
      (void)dlclose(library);
    }
  }
  (void)dlerror(); // The host would take a pending message for one of its own.
  return symbol;
}

void sennit_report_fortran_error(const char *routine, int position, const void *caller) {
  __typeof__(xerbla_) *handler = find_symbol("xerbla_", caller);
  if (handler)
    handler(routine, &position, strlen(routine));
  else
    (void)fprintf(stderr, "%.*s: argument %d is invalid\n", (int)strcspn(routine, " "), routine,
                  position);
}

void sennit_report_cblas_error(const char *routine, int position, const void *caller) {
  __typeof__(cblas_xerbla) *handler = find_symbol("cblas_xerbla", caller);
  if (!handler) {
    sennit_report_fortran_error(routine, position, caller);
    return;
  }
  // While this flag of the reference CBLAS is set, its handlers exchange the positions of M and N,
  // and of lda and ldb. `position` is already that of the caller's own call.
  int *is_row_major = find_symbol("RowMajorStrg", caller);
  if (is_row_major)
    *is_row_major = 0;
  handler(position, routine, "");
}
