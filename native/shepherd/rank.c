// Starts, signals and reaps ranks.
#include "shepherd.h"
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

// A rank's descriptors: stdin, stdout, stderr and PMI.
#define RANK_FDS 4

struct rlimit rank_descriptor_limit;
uint32_t slot_count;
static pid_t *pids; // By slot; 0 once reaped, so that a recycled pid is never signalled.

static struct {
  struct buffer text, words;
  uint32_t argc;
  size_t shared_words;
} app;

struct launch {
  int ours[RANK_FDS], theirs[RANK_FDS];
  const cpu_set_t *cpus;
  size_t cpus_size;
  pid_t shepherd;
  volatile int step, error;
};

static void add_word(const char *word) { buffer_append(&app.words, &word, sizeof word); }

// The strings are the directory, the program, `argc` arguments, and then the environment.
void rank_set_app(uint32_t argc, const char *strings, size_t length) {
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
  *read_end = ends[0], *write_end = ends[1];
  return true;
}

static bool open_pty(int *master, int *slave) {
  int flags = O_RDWR | O_NOCTTY | O_CLOEXEC, unlocked = 0, fd = open("/dev/ptmx", flags);
  struct termios modes;
  if (fd < 0) return false;
  if (!ioctl(fd, TIOCSPTLCK, &unlocked) && !tcgetattr(fd, &modes)) {
    cfmakeraw(&modes);
    if (!tcsetattr(fd, TCSANOW, &modes) && (*slave = ioctl(fd, TIOCGPTPEER, flags)) >= 0) return *master = fd, true;
  }
  close(fd);
  return false;
}

static bool open_descriptors(struct launch *launch, uint32_t flags) {
  int *ours = launch->ours, *theirs = launch->theirs, pair[2];
  if (flags & WITH_STDIN && !open_pipe(&theirs[STDIN], &ours[STDIN])) return false;
  bool has_pty = flags & WITH_PTY && open_pty(&ours[STDOUT], &theirs[STDOUT]);
  if (!has_pty && !open_pipe(&ours[STDOUT], &theirs[STDOUT])) return false;
  if (!open_pipe(&ours[STDERR], &theirs[STDERR])) return false;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) return false;
  ours[PMI] = pair[0], theirs[PMI] = pair[1];
  return true;
}

// Runs in our memory until exec, so a failure is simply left in `launch`.
static int become_rank(void *argument) {
  struct launch *launch = argument;
  char **words = (char **)app.words.bytes;
  sigset_t none;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launch->shepherd) _exit(127);
  for (int fd = 0; fd < RANK_FDS; fd++)
    if (launch->theirs[fd] >= 0) dup2(launch->theirs[fd], fd);
  setrlimit(RLIMIT_NOFILE, &rank_descriptor_limit);
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  if (launch->cpus_size && sched_setaffinity(0, launch->cpus_size, launch->cpus)) launch->step = STEP_BIND;
  else if (chdir(words[0])) launch->step = STEP_CHDIR;
  else execve(words[1], words + 2, words + 3 + app.argc), launch->step = STEP_EXEC;
  launch->error = errno;
  _exit(127);
}

static pid_t start(struct launch *launch, uint32_t flags) {
  static _Alignas(16) char stack[32768];
  if (!open_descriptors(launch, flags)) return launch->step = STEP_DESCRIPTORS, launch->error = errno, 0;
  pid_t pid = clone(become_rank, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
  if (pid < 0) launch->step = STEP_FORK, launch->error = errno;
  return launch->error ? 0 : pid;
}

// The payload is the flags, the size of a CPU mask, the mask, and this rank's own environment strings.
void rank_spawn(uint32_t slot, char *payload, size_t length) {
  uint32_t head[2];
  memcpy(head, payload, sizeof head);
  char *mask = payload + sizeof head;
  struct launch launch = {{-1, -1, -1, -1}, {-1, -1, -1, -1}, (void *)mask, head[1], getpid(), 0, 0};
  app.words.used = app.shared_words;
  for (char *at = mask + head[1]; at < payload + length; at += strlen(at) + 1) add_word(at);
  add_word(NULL);

  slot_count = slot + 1;
  pids = resize(pids, slot_count * sizeof *pids);
  pids[slot] = start(&launch, head[0]);
  if (pids[slot]) EMIT_WORDS(STARTED, slot, pids[slot]);
  else EMIT_WORDS(FAILED, slot, launch.step, launch.error);
  for (uint32_t fd = 0; fd < RANK_FDS; fd++) {
    if (launch.ours[fd] < 0) continue;
    close(launch.theirs[fd]);
    if (pids[slot]) channel_add(slot * KINDS + fd, launch.ours[fd]);
    else close(launch.ours[fd]);
  }
}

void ranks_signal(struct signal_order order) {
  int signal = (int)order.signal;
  for (uint32_t slot = order.first_slot; slot < order.end_slot && slot < slot_count; slot++) {
    if (!pids[slot]) continue;
    // A rank may have left the group that it was started in.
    if (order.whole_group) kill(-pids[slot], signal);
    if (!order.whole_group || getpgid(pids[slot]) != pids[slot]) kill(pids[slot], signal);
  }
}

// Returns true if no process at all is left below us.
bool ranks_reap(void) {
  int status;
  pid_t pid;
  while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
    uint32_t slot = 0;
    while (slot < slot_count && pids[slot] != pid) slot++;
    if (slot == slot_count) continue;
    pids[slot] = 0;
    // An abort that it sent must come before its exit.
    channel_drain(slot * KINDS + PMI);
    EMIT_WORDS(EXITED, slot, WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }
  return pid < 0;
}
