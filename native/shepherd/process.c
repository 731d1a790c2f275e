// What the front, the root and the jobs' shepherds all need to know and do about processes.
#include "shepherd.h"
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

// The kernel's PF_EXITING, PF_DUMPCORE and PF_SIGNALED: whatever we send now, the exit status is settled.
#define EXITING_FLAGS (0x4 | 0x200 | 0x400)

static char *title_start, *title_end;

void title_init(int argc, char **argv) {
  title_start = argv[0];
  title_end = strchr(argv[argc - 1], '\0');
}

// Overwrites the arguments, which may hold the values of -x, and which every user can read.
void title_show(const char *line) {
  memset(title_start, 0, (size_t)(title_end - title_start));
  snprintf(title_start, (size_t)(title_end - title_start), "%s", line);
}

void title_set(const char *title) {
  char name[16];
  snprintf(name, sizeof name, "%s", title);
  title_show(name);
  prctl(PR_SET_NAME, name);
}

// Blocks these signals, and returns a descriptor to read them from. Unlike an ignored signal, a blocked one
// does not pass to the ranks.
int watch_signals(const sigset_t *signals) {
  sigprocmask(SIG_BLOCK, signals, NULL);
  for (int number = 1; number < NSIG; number++)
    if (sigismember(signals, number) == 1) signal(number, SIG_DFL);
  return signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

// Makes us a subreaper that only SIGKILL can end. The descriptor is readable when a child has ended.
int watch_children(void) {
  sigset_t all;
  sigfillset(&all);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  return watch_signals(&all);
}

// Lets go of the caller's terminal, directory and descriptors. Those in `kept` become 3, 4 and so on.
void isolate(int *kept, int count) {
  int end = 3 + count;
  setsid();
  (void)!chdir("/");
  for (int index = 0; index < count; index++) kept[index] = fcntl(kept[index], F_DUPFD, end);
  for (int index = 0; index < count; index++) kept[index] = dup3(kept[index], 3 + index, O_CLOEXEC);
  int null = open("/dev/null", O_RDWR);
  for (int fd = 0; fd < 3; fd++) dup2(null, fd);
  if (syscall(SYS_close_range, end, ~0U, 0))
    for (int fd = end; fd < 1024; fd++) close(fd);
}

// Returns false if the process has gone.
static bool read_stat(pid_t pid, pid_t *parent, unsigned *flags) {
  char text[512];
  snprintf(text, sizeof text, "/proc/%d/stat", pid);
  int fd = open(text, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  ssize_t count = read(fd, text, sizeof text - 1);
  close(fd);
  text[count > 0 ? count : 0] = '\0';
  // The name, in parentheses, may hold anything.
  char *name_end = strrchr(text, ')');
  return name_end && sscanf(name_end, ") %*c %d %*d %*d %*d %*d %u", parent, flags) == 2;
}

pid_t parent_of(pid_t pid) {
  pid_t parent;
  unsigned flags;
  return read_stat(pid, &parent, &flags) ? parent : 0;
}

bool is_exiting(pid_t pid) {
  pid_t parent;
  unsigned flags;
  return read_stat(pid, &parent, &flags) && flags & EXITING_FLAGS;
}

// Every signal that we send goes through these two. To kill(2), 0 and -1 mean other people's processes too.
void signal_process(pid_t pid, int signal) {
  if (pid > 1) kill(pid, signal);
}

void signal_group(pid_t leader, int signal) {
  if (leader > 1) kill(-leader, signal);
}
