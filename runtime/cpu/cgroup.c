// Reads the CPU quota of a Linux control group, as described in cgroups(7) and proc(5).
#include "core/support.h"
#include "cpu/cpu_count.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/// A mounted cgroup hierarchy that may hold CPU quotas.
typedef struct cgroup_mount {
  const char *root; ///< The cgroup that appears at `directory`.
  const char *directory;
  bool is_v2;
} cgroup_mount;

static FILE *open_file(const char *directory, const char *name) {
  char path[PATH_MAX];
  return snprintf(path, sizeof path, "%s/%s", directory, name) < PATH_MAX ? fopen(path, "re")
                                                                          : NULL;
}

/// Reads the first two numbers of a file. One that is missing, or is "max", reads as 0.
static void read_numbers(const char *directory, const char *name, int64_t numbers[2]) {
  char text[64] = "", *rest;
  FILE *file = open_file(directory, name);
  if (file) {
    if (!fgets(text, sizeof text, file))
      text[0] = '\0';
    (void)fclose(file);
  }
  numbers[0] = strtoll(text, &rest, 10);
  numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t read_own_quota(const char *directory, bool is_v2) {
  int64_t microseconds[3]; // The quota, then its period.
  read_numbers(directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", microseconds);
  if (!is_v2)
    read_numbers(directory, "cpu.cfs_period_us", microseconds + 1);
  return microseconds[0] > 0 && microseconds[1] > 0
             ? sennit_divide_up(microseconds[0], microseconds[1])
             : INT_MAX;
}

/// The smallest quota from `cgroup` up to the mount's root. INT_MAX if `cgroup` is outside of it.
static int64_t read_inherited_quota(const cgroup_mount *mount, const char *cgroup) {
  const size_t root_length = strcmp(mount->root, "/") == 0 ? 0 : strlen(mount->root);
  if (strncmp(cgroup, mount->root, root_length) != 0)
    return INT_MAX;
  const char *relative = cgroup + root_length;
  char directory[PATH_MAX];
  if ((*relative && *relative != '/') || strncmp(relative, "/..", 3) == 0 ||
      snprintf(directory, sizeof directory, "%s%s", mount->directory, relative) >= PATH_MAX)
    return INT_MAX;
  int64_t quota = read_own_quota(directory, mount->is_v2);
  for (char *slash; (slash = strrchr(directory + strlen(mount->directory), '/'));) {
    *slash = '\0';
    quota = sennit_min(quota, read_own_quota(directory, mount->is_v2));
  }
  return quota;
}

static bool has_cpu_controller(char *comma_separated) {
  while (comma_separated)
    if (strcmp(strsep(&comma_separated, ","), "cpu") == 0)
      return true;
  return false;
}

/// Removes the first `count` space-separated fields of `*line`, and returns the last of them, or
/// NULL if there are fewer.
static char *take_fields(char **line, int count) {
  char *field = NULL;
  while (count-- > 0)
    field = strsep(line, " \n");
  return field;
}

/// mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits.
static char *unescape_path(char *path) {
  for (char *escape = path; (escape = strchr(escape, '\\')); ++escape)
    if (strspn(escape + 1, "01234567") >= 3) {
      *escape = (char)((escape[1] - '0') << 6 | (escape[2] - '0') << 3 | (escape[3] - '0'));
      memmove(escape + 1, escape + 4, strlen(escape + 4) + 1);
    }
  return path;
}

/// The line is "ID PARENT DEVICE ROOT DIRECTORY OPTIONS... - TYPE SOURCE CONTROLLERS".
static bool parse_mount(char *line, cgroup_mount *mount) {
  char *tail = strstr(line, " - ");
  char *root = take_fields(&line, 4), *directory = take_fields(&line, 1);
  const char *type = take_fields(&tail, 3);
  if (!root || !directory || !type)
    return false;
  *mount = (cgroup_mount){unescape_path(root), unescape_path(directory),
                          .is_v2 = strcmp(type, "cgroup2") == 0};
  return mount->is_v2 || (strcmp(type, "cgroup") == 0 && has_cpu_controller(take_fields(&tail, 2)));
}

static int64_t read_hierarchy_quota(const char *proc_directory, const char *cgroup, bool is_v2) {
  int64_t quota = INT_MAX;
  FILE *file = open_file(proc_directory, "mountinfo");
  if (!file)
    return quota;
  char *line = NULL;
  cgroup_mount mount;
  for (size_t capacity = 0; getline(&line, &capacity, file) > 0;)
    if (parse_mount(line, &mount) && mount.is_v2 == is_v2)
      quota = sennit_min(quota, read_inherited_quota(&mount, cgroup));
  free(line);
  (void)fclose(file);
  return quota;
}

int sennit_read_cpu_quota(const char *proc_directory) {
  int64_t quota = INT_MAX;
  FILE *file = open_file(proc_directory, "cgroup");
  if (!file)
    return INT_MAX;
  char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
    // The line is "ID:CONTROLLERS:CGROUP", and v2 has the ID 0.
    char *rest = line;
    const bool is_v2 = strcmp(strsep(&rest, ":"), "0") == 0;
    char *controllers = strsep(&rest, ":");
    const char *cgroup = strsep(&rest, "\n");
    if (cgroup && (is_v2 || has_cpu_controller(controllers)))
      quota = sennit_min(quota, read_hierarchy_quota(proc_directory, cgroup, is_v2));
  }
  free(line);
  (void)fclose(file);
  return (int)quota;
}
