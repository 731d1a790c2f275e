// Ends what a job left: processes, files and shared memory.
#include "shepherd.h"
#include <dirent.h>
#include <sys/shm.h>
#include <sys/stat.h>

// The payloads of the own commands, one after another.
static struct buffer owned_list;

// Kills our own children, whose pids cannot be recycled until we reap them, and returns how many.
// As subreaper we then inherit theirs, so repeating this reaches every descendant.
int kill_children(bool (*spare)(pid_t pid)) {
  DIR *proc = opendir("/proc");
  if (!proc) return 0;
  pid_t self = getpid();
  int count = 0;
  for (struct dirent *entry; (entry = readdir(proc));) {
    pid_t pid = atoi(entry->d_name);
    if (pid <= 0 || parent_of(pid) != self || (spare && spare(pid))) continue;
    signal_process(pid, SIGKILL);
    count++;
  }
  closedir(proc);
  return count;
}

// Follows no symbolic link.
static void remove_tree(int parent, const char *name) {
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

// A name in a shared directory may have passed to another job, or to another user.
static void remove_one(struct possession owned, const char *path, bool failed) {
  struct stat file;
  struct shmid_ds segment;
  if (owned.kind != OWNED_PATH && !failed) return;
  if (owned.kind == OWNED_SYSV) {
    int id = (int)owned.number;
    if (!shmctl(id, IPC_STAT, &segment) && segment.shm_perm.cuid == geteuid() && segment.shm_nattch == 0)
      shmctl(id, IPC_RMID, NULL);
    return;
  }
  if (lstat(path, &file)) return;
  // A file system may give our own directory another owner, as NFS does root's. Its name cannot be guessed.
  bool is_ours = file.st_uid == geteuid() || (S_ISDIR(file.st_mode) && strstr(path, "/orte-ts."));
  if (is_ours && (owned.kind == OWNED_PATH || file.st_ino == owned.number)) remove_tree(AT_FDCWD, path);
}

void own(const char *payload, size_t length) { buffer_append(&owned_list, payload, length); }

// Memory goes first, since another path may be on a dead mount.
void remove_owned(bool failed) {
  for (int pass = 0; pass < 2; pass++) {
    for (size_t at = 0; at < owned_list.used;) {
      struct possession owned;
      memcpy(&owned, owned_list.bytes + at, sizeof owned);
      const char *path = owned_list.bytes + at + sizeof owned;
      at += sizeof owned + strlen(path) + 1;
      bool is_memory = owned.kind != OWNED_PATH || !strncmp(path, "/dev/shm/", 9);
      if (is_memory == (pass == 0)) remove_one(owned, path, failed);
    }
  }
  owned_list.used = 0;
}
