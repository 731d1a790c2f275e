// Takes one rank from fork to exec. We never wait for that: its directory or program may be on a dead mount.
#include "shepherd.h"
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

static struct setup setup;

static struct {
  struct buffer text, words;
  uint32_t argc;
  size_t shared_words;
} app;

// The start of a spawn command. The CPU mask follows, and then the rank's own environment.
struct spawn_order {
  uint32_t flags, mask_size;
};

void launch_set_up(const char *payload) { memcpy(&setup, payload, offsetof(struct setup, columns) + sizeof setup.columns); }

static void add_word(const char *word) { buffer_append(&app.words, &word, sizeof word); }

// The strings are the directory, the program, `argc` arguments, and then the environment.
void launch_set_app(uint32_t argc, const char *strings, size_t length) {
  app.text.used = app.words.used = 0;
  app.argc = argc;
  buffer_append(&app.text, strings, length);
  size_t index = 0;
  for (char *at = app.text.bytes; at < app.text.bytes + length; at += strlen(at) + 1) {
    add_word(at);
    if (++index == 2 + argc) add_word(NULL);
  }
  app.shared_words = app.words.used;
}

static bool open_pipe(int *read_end, int *write_end) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC)) return false;
  *read_end = ends[0];
  *write_end = ends[1];
  return true;
}

static bool open_pty(int *master, int *slave, bool raw) {
  int flags = O_RDWR | O_NOCTTY | O_CLOEXEC, unlocked = 0;
  int fd = open("/dev/ptmx", flags);
  if (fd < 0) return false;
  struct termios modes;
  struct winsize size = {.ws_row = (unsigned short)setup.rows, .ws_col = (unsigned short)setup.columns};
  if (!ioctl(fd, TIOCSPTLCK, &unlocked) && !tcgetattr(fd, &modes)) {
    if (raw) cfmakeraw(&modes);
    if (!tcsetattr(fd, TCSANOW, &modes) && !ioctl(fd, TIOCSWINSZ, &size)) *slave = ioctl(fd, TIOCGPTPEER, flags);
  }
  if (*slave >= 0) *master = fd;
  else close(fd);
  return *slave >= 0;
}

// What it writes to stderr reaches us as its stdout.
static bool open_terminal(int *ours, int *theirs) {
  if (!open_pty(&ours[CHANNEL_STDOUT], &theirs[CHANNEL_STDOUT], false)) return false;
  ours[CHANNEL_STDIN] = fcntl(ours[CHANNEL_STDOUT], F_DUPFD_CLOEXEC, 0);
  theirs[CHANNEL_STDIN] = fcntl(theirs[CHANNEL_STDOUT], F_DUPFD_CLOEXEC, 0);
  theirs[CHANNEL_STDERR] = fcntl(theirs[CHANNEL_STDOUT], F_DUPFD_CLOEXEC, 0);
  return ours[CHANNEL_STDIN] >= 0 && theirs[CHANNEL_STDIN] >= 0 && theirs[CHANNEL_STDERR] >= 0;
}

static bool open_streams(int *ours, int *theirs, uint32_t flags) {
  if (flags & SPAWN_FLAG_INTERACTIVE) return open_terminal(ours, theirs);
  if (flags & SPAWN_FLAG_STDIN && !open_pipe(&theirs[CHANNEL_STDIN], &ours[CHANNEL_STDIN])) return false;
  bool has_pty = flags & SPAWN_FLAG_PTY && open_pty(&ours[CHANNEL_STDOUT], &theirs[CHANNEL_STDOUT], true);
  if (!has_pty && !open_pipe(&ours[CHANNEL_STDOUT], &theirs[CHANNEL_STDOUT])) return false;
  return open_pipe(&ours[CHANNEL_STDERR], &theirs[CHANNEL_STDERR]);
}

static bool open_descriptors(int *ours, int *theirs, uint32_t flags) {
  if (!open_streams(ours, theirs, flags)) return false;
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) return false;
  ours[CHANNEL_PMI] = pair[0];
  theirs[CHANNEL_PMI] = pair[1];
  setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
  return true;
}

static void close_all(const int *fds) {
  for (int index = 0; index < RANK_FDS; index++)
    if (fds[index] >= 0) close(fds[index]);
}

// Returns only if it fails, with the step that did.
static enum step become_rank(const int *fds, struct spawn_order order, const void *mask, pid_t shepherd) {
  char **words = (char **)app.words.bytes;
  if (order.flags & SPAWN_FLAG_INTERACTIVE && setsid() > 0) ioctl(fds[CHANNEL_STDIN], TIOCSCTTY, 0);
  else setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != shepherd) _exit(127);
  for (int fd = 0; fd < RANK_FDS; fd++)
    if (fds[fd] >= 0) dup2(fds[fd], fd);
  umask(setup.umask);
  set_soft_limits(setup.soft_limits);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  if (order.flags & SPAWN_FLAG_NO_SIGPIPE) signal(SIGPIPE, SIG_IGN);
  if (order.mask_size && sched_setaffinity(0, order.mask_size, mask)) return STEP_BIND;
  if (chdir(words[0])) return STEP_CHDIR;
  execve(words[1], words + 2, words + 3 + app.argc);
  return STEP_EXEC;
}

bool launch_begin(struct launch *launch, char *payload, size_t length, struct launch_error *failure) {
  struct spawn_order order;
  memcpy(&order, payload, sizeof order);
  char *mask = payload + sizeof order;
  app.words.used = app.shared_words;
  for (char *at = mask + order.mask_size; at < payload + length; at += strlen(at) + 1) add_word(at);
  add_word(NULL);

  *launch = (struct launch){0, {-1, -1, -1, -1}, -1, 0};
  int theirs[RANK_FDS] = {-1, -1, -1, -1}, report = -1;
  bool opened = open_descriptors(launch->fds, theirs, order.flags) && open_pipe(&launch->report, &report);
  pid_t shepherd = getpid();
  pid_t pid = opened ? fork() : -1;
  if (pid == 0) {
    failure->step = become_rank(theirs, order, mask, shepherd);
    failure->error = errno;
    (void)!write(report, failure, sizeof *failure);
    _exit(127);
  }
  *failure = (struct launch_error){opened ? STEP_FORK : STEP_DESCRIPTORS, errno};
  close_all(theirs);
  if (opened) close(report);
  if (pid < 0) {
    close_all(launch->fds);
    if (opened) close(launch->report);
    launch->report = -1;
    return false;
  }
  // The child does this too, but we may signal its group first. The leader of a group could not start a session.
  if (!(order.flags & SPAWN_FLAG_INTERACTIVE)) setpgid(pid, pid);
  launch->pid = launch->group = pid;
  return true;
}

// Call once `report` is readable. Returns whether the rank's program runs.
bool launch_finish(struct launch *launch, struct launch_error *failure) {
  bool failed = read(launch->report, failure, sizeof *failure) == sizeof *failure;
  close(launch->report);
  launch->report = -1;
  if (!failed) return true;
  close_all(launch->fds);
  launch->pid = 0;
  return false;
}
