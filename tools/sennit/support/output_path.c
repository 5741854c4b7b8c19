// Resolves symbolic links one at a time, because realpath would follow /dev/stdout to the file that
// the shell has opened, and would fail on a link to a file that does not exist yet.
#include "output_path.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_own_descriptor_directory(const char *directory) {
  char own[PATH_MAX];
  return realpath("/dev/fd", own) && strcmp(directory, own) == 0;
}

static bool follow_links(const char *path, output_target *target) {
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  char parent[PATH_MAX], directory[PATH_MAX], link_text[PATH_MAX] = "", next[2 * PATH_MAX];
  snprintf(parent, sizeof parent, "%.*s.", (int)(name - path), path);
  if (!realpath(parent, directory))
    return false;
  snprintf(target->path, sizeof target->path, "%s/%s", directory, name);
  if (target->exists && is_own_descriptor_directory(directory))
    target->descriptor = (int)strtol(name, NULL, 10);
  if (target->descriptor >= 0 || fnmatch("/proc/*/fd", directory, 0) == 0) {
    target->is_stream = true;
    return true;
  }
  if (readlink(target->path, link_text, sizeof link_text - 1) < 0)
    return true;
  snprintf(next, sizeof next, "%s/%s", *link_text == '/' ? "" : directory, link_text);
  return follow_links(next, target);
}

bool resolve_output_path(const char *path, output_target *target) {
  *target = (output_target){.descriptor = -1};
  if (strcmp(path, "-") == 0) {
    target->descriptor = STDOUT_FILENO;
    target->is_stream = true;
    target->exists = fstat(STDOUT_FILENO, &target->metadata) == 0;
    return target->exists;
  }
  // This also rejects a cycle of links, with ELOOP.
  target->exists = stat(path, &target->metadata) == 0;
  if (!target->exists && errno != ENOENT)
    return false;
  if (target->exists && S_ISDIR(target->metadata.st_mode)) {
    errno = EISDIR;
    return false;
  }
  target->is_stream = target->exists && !S_ISREG(target->metadata.st_mode);
  return follow_links(path, target);
}
