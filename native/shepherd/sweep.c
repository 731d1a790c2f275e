// Ends what a job left: processes and files.
#include "shepherd.h"
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

static pid_t parent_of(pid_t pid) {
  char text[512];
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  int fd = open(text, O_RDONLY | O_CLOEXEC);
  ssize_t count = read(fd, text, sizeof text - 1);
  close(fd);
  text[count > 0 ? count : 0] = '\0';
  // The name, in parentheses, may hold anything; the state and the parent follow it.
  char *name_end = strrchr(text, ')');
  return name_end ? atoi(name_end + 4) : 0;
}

// Kills our own children, whose pids cannot be recycled until we reap them, and returns how many.
// As subreaper we then inherit theirs, so repeating this reaches every descendant.
int kill_children(bool (*spare)(pid_t pid)) {
  DIR *proc = opendir("/proc");
  pid_t self = getpid();
  int count = 0;
  for (struct dirent *entry; proc && (entry = readdir(proc));) {
    pid_t pid = atoi(entry->d_name);
    if (pid > 0 && parent_of(pid) == self && !(spare && spare(pid)) && !kill(pid, SIGKILL)) count++;
  }
  if (proc) closedir(proc);
  return count;
}

// Follows no symbolic link.
void remove_tree(int parent, const char *name) {
  if (!unlinkat(parent, name, 0) || errno != EISDIR || !unlinkat(parent, name, AT_REMOVEDIR)) return;
  fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
  int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  DIR *directory = fd < 0 ? NULL : fdopendir(fd);
  if (!directory) return;
  for (struct dirent *entry; (entry = readdir(directory));)
    if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..")) remove_tree(fd, entry->d_name);
  closedir(directory);
  unlinkat(parent, name, AT_REMOVEDIR);
}
