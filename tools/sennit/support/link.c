// Finds the runtime's archives beside the tool, and has a C compiler link them with the model.
#include "link.h"

#include "paths.h"
#include "sennit/steps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The runtime inside the library is hidden, so that libraries of any versions share a process.
// Jansson is dropped unless the model reads a checkpoint.
#define ELF_OPTIONS                                                                                \
  "-Wl,--exclude-libs,ALL,--as-needed,--gc-sections,-z,defs", "-Xlinker", "-soname"

#ifdef __APPLE__
#define NATIVE_OPTIONS                                                                             \
  "-Wl,-unexported_symbol,_sennit_*,-dead_strip,-dead_strip_dylibs", "-Xlinker", "-install_name"
#define NAME_PREFIX "@rpath/"

static bool is_host_system(const char *triple) {
  return strstr(triple, "-darwin") || strstr(triple, "-macos");
}
#else
#define NATIVE_OPTIONS ELF_OPTIONS
#define NAME_PREFIX ""

static bool is_host_system(const char *triple) { return strstr(triple, "-linux-gnu"); }
#endif

static bool is_arm(const char *triple) {
  return strncmp(triple, "aarch64", 7) == 0 || strncmp(triple, "arm64", 5) == 0;
}

sennit_status find_linker(sennit_context *context, const char *triple, linker *result) {
  result->is_native =
      !triple || (is_arm(triple) == is_arm(HOST_PROCESSOR) && is_host_system(triple));
  if (result->is_native) {
    SENNIT_TRY(find_library(context, "libsennit_runtime.a", &result->runtime));
    return find_library(context, "libsennit_files.a", &result->readers);
  }
  if (!is_arm(triple) || !strstr(triple, "-linux-gnu"))
    return sennit_fail(context, SENNIT_UNSUPPORTED,
                       "cannot link a library for '%s' here: write a .o file, and link that with "
                       "the target's tools",
                       triple);
  const char *feature = "unlike a .o file, a library for arm64";
  SENNIT_TRY(find_arm64_file(context, feature, "lib/libsennit_runtime.a", &result->runtime));
  SENNIT_TRY(find_arm64_file(context, feature, "lib/libsennit_files.a", &result->readers));
  return require_downloaded_file(context, feature, BUILTINS_PATH);
}

sennit_status link_library(sennit_context *context, const linker *linker, const workspace *files,
                           const char *file_name) {
  char name[PATH_MAX];
  snprintf(name, sizeof name, NAME_PREFIX "%s", file_name);
#define INPUTS                                                                                     \
  "-shared", "-o", files->library, files->object, linker->readers.path, linker->runtime.path
  const char *compiler = getenv("SENNIT_CC");
  const char *native[] = {compiler && *compiler ? compiler : "cc",
                          NATIVE_OPTIONS,
                          "-Xlinker",
                          name,
                          INPUTS,
                          SYSTEM_LIBRARIES,
                          "-lm",
                          NULL};
  const char *cross[] = {CROSS_COMPILER_PATH,
                         "--target=aarch64-linux-gnu",
                         "-fuse-ld=lld",
                         ELF_OPTIONS,
                         "-Xlinker",
                         file_name,
                         INPUTS,
                         "-L",
                         ARM64_LIBRARY_DIRECTORY,
                         "-ljansson",
                         "-lomp",
                         BUILTINS_PATH,
                         "-lm",
                         NULL};
#undef INPUTS
  return run_linker(context, linker->is_native ? native : cross);
}
