// Looks for files relative to the running program, so that an installation may be moved.
#include "installation.h"

#include "paths.h"
#include "sennit/steps.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>

static bool find_executable(char *path) {
  char unresolved[PATH_MAX];
  uint32_t size = sizeof unresolved;
  return _NSGetExecutablePath(unresolved, &size) == 0 && realpath(unresolved, path);
}
#else
static bool find_executable(char *path) { return realpath("/proc/self/exe", path); }
#endif

/// The directories are relative to the tool's. A build tree's layout is fixed, and an
/// installation's is the packager's choice. On failure this sets errno, and leaves the path in an
/// installation.
static bool find_file(const char *build_directory, const char *install_directory, const char *name,
                      installed_file *file) {
  char executable[PATH_MAX];
  snprintf(file->path, sizeof file->path, "%s", name);
  if (!find_executable(executable))
    return false;
  const char *bin = dirname(executable);
  snprintf(file->path, sizeof file->path, "%s/%s/%s", bin, build_directory, name);
  if (access(file->path, R_OK) != 0)
    snprintf(file->path, sizeof file->path, "%s/%s/%s", bin, install_directory, name);
  return access(file->path, R_OK) == 0;
}

sennit_status find_library(sennit_context *context, const char *name, installed_file *file) {
  if (find_file("../lib", BIN_TO_LIB, name, file))
    return SENNIT_OK;
  return sennit_fail(context, SENNIT_IO_ERROR, "%s: %s", file->path, strerror(errno));
}

static sennit_status report_missing_file(sennit_context *context, const char *feature,
                                         const char *path) {
  return sennit_fail(context, SENNIT_UNSUPPORTED,
                     "%s needs %s (%s); in Sennit's sources, run `tools/dev build`, or "
                     "`tools/dev install PREFIX` for an installation",
                     feature, path, strerror(errno));
}

sennit_status find_arm64_file(sennit_context *context, const char *feature, const char *name,
                              installed_file *file) {
  return find_file("../arm64", "../libexec/sennit/arm64", name, file)
             ? SENNIT_OK
             : report_missing_file(context, feature, file->path);
}

sennit_status require_downloaded_file(sennit_context *context, const char *feature,
                                      const char *path) {
  return access(path, R_OK) == 0 ? SENNIT_OK : report_missing_file(context, feature, path);
}
