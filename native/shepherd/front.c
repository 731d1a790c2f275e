// The front is the process that the caller started and waits for. Node runs behind it, in a session of its
// own, and the root shepherd beside that. This has three uses:
// - Ctrl-Z and SIGSTOP stop only the front, so Node keeps its ssh connections alive.
// - Node gets no signal before it has its handlers.
// - The command can always end, even when a file system never answers one of Node's threads.
// Node sends notes on a pipe; src/core/front.ts is the other side.
#include "shepherd.h"
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

// A process that SIGKILL does not end is stuck in the kernel, and is left behind after this long.
#define UNKILLABLE_MS 1000
#define NO_DEADLINE -1

static const int HANDLED_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGCHLD, SIGWINCH};

static struct {
  const char *name;
  pid_t node, root;
  int listener, lifeline[2];
  bool ready, ending;
  int status, fatal_signal;
  int64_t deadline;
  int timeout_status;
  struct buffer inbox, waiting, last_words;
} front = {.deadline = NO_DEADLINE};

static int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static _Noreturn void fail(const char *what) {
  fprintf(stderr, "%s: %s: %s\n", front.name, what, strerror(errno));
  _exit(errno == ENOENT ? 127 : 126);
}

// Tells Node what the caller's settings were, before they are changed for its sake.
static void describe_start(int notes, const char *root_name) {
  static struct buffer json;
  struct winsize terminal = {0};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal);
  mode_t mask = umask(0);
  umask(mask);
  buffer_print(&json, "ORTE_START={\"front\":%d,\"notes\":%d,\"shepherd\":\"%s\",", getpid(), notes, root_name);
  buffer_print(&json, "\"rows\":%d,\"columns\":%d,\"umask\":%d,\"limits\":", terminal.ws_row, terminal.ws_col, mask);
  describe_limits(&json);
  buffer_print(&json, ",\"interfaces\":");
  describe_interfaces(&json);
  buffer_print(&json, "}");
  putenv(json.bytes);
}

static void start_node(char **words, int notes) {
  pid_t self = getpid();
  front.node = fork();
  if (front.node < 0) fail("cannot create a process");
  if (front.node > 0) return;
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != self) _exit(1);
  fcntl(notes, F_SETFD, 0);
  // One of these may have been sent to the caller's group just before we left it.
  signal(SIGUSR1, SIG_IGN);
  signal(SIGUSR2, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  char **command = apply_settings(words);
  execv(*command, command);
  fail(*command);
}

static void start_root(void) {
  front.root = fork();
  if (front.root < 0) fail("cannot create a process");
  if (front.root == 0) run_root(front.listener, front.node, front.lifeline[0]);
}

// `why` is for a command that is cut short, and may be NULL.
static void end_node(int status, const char *why) {
  if (front.ending) return;
  front.ending = true;
  front.status = status;
  front.deadline = now_ms() + UNKILLABLE_MS;
  signal_process(front.node, SIGKILL);
  if (!why || !front.waiting.used) return;
  buffer_print(&front.last_words, "%s: %s\n  %s\n", front.name, why, front.waiting.bytes);
}

static void take_note(const char *note) {
  char *text;
  long kind = strtol(note, &text, 10);
  long long milliseconds;
  if (*text) text++;
  switch ((enum note)kind) {
  case NOTE_WAITING:
    front.waiting.used = 0;
    buffer_print(&front.waiting, "%s", text);
    break;
  case NOTE_TIMEOUT:
    if (sscanf(text, "%d %lld", &front.timeout_status, &milliseconds) == 2) front.deadline = now_ms() + milliseconds;
    break;
  case NOTE_TITLE: title_show(text); break;
  case NOTE_READY:
    front.ready = true;
    front.deadline = NO_DEADLINE;
    break;
  case NOTE_EXIT: end_node(atoi(text), NULL); break;
  }
}

// Each note ends with a NUL. Returns false at the end of the pipe.
static bool read_notes(int fd) {
  ssize_t count;
  while ((count = read(fd, buffer_reserve(&front.inbox, 4096), 4096)) > 0) front.inbox.used += (size_t)count;
  bool is_open = count < 0 && errno == EAGAIN;
  for (char *end; !front.ending && (end = memchr(front.inbox.bytes, '\0', front.inbox.used));) {
    take_note(front.inbox.bytes);
    buffer_drop(&front.inbox, (size_t)(end + 1 - front.inbox.bytes));
  }
  return is_open;
}

static void node_exited(int status) {
  front.node = 0;
  if (!front.ending && WIFSIGNALED(status)) {
    buffer_print(&front.last_words, "%s: its Node.js process was killed by signal %d\n", front.name, WTERMSIG(status));
    name_fatal_limits(&front.last_words);
  }
  end_node(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), NULL);
}

// The root then ends as soon as the jobs' shepherds have cleaned up.
static void stop_waiting_for_node(void) {
  front.node = 0;
  front.deadline = NO_DEADLINE;
  close(front.lifeline[1]);
  front.lifeline[1] = -1;
}

static void reap(void) {
  int status;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (pid == front.root) front.root = 0;
    if (pid != front.node) continue;
    node_exited(status);
    stop_waiting_for_node();
  }
  // The root was killed, and a DVM has more jobs to run.
  if (!front.root && !front.ending) start_root();
}

static void take_signal(int number) {
  if (number == SIGCHLD) {
    reap();
  } else if (front.ready || number == SIGCONT) {
    signal_process(front.node, number);
  } else if (number == SIGTSTP) {
    signal_process(front.node, SIGSTOP);
    raise(SIGSTOP);
  } else if (number != SIGUSR1 && number != SIGUSR2 && number != SIGWINCH && !front.ending) {
    front.fatal_signal = number;
    end_node(128 + number, "interrupted");
  }
}

static void serve(int notes, int signals) {
  struct pollfd sources[] = {{notes, POLLIN, 0}, {signals, POLLIN, 0}};
  while (front.node || front.root) {
    int64_t left = front.deadline - now_ms();
    int timeout = front.deadline == NO_DEADLINE ? -1 : left < 0 ? 0 : left > INT32_MAX ? INT32_MAX : (int)left;
    poll(sources, COUNT_OF(sources), timeout);
    struct signalfd_siginfo signal;
    bool is_signalled = read(signals, &signal, sizeof signal) > 0;
    // After the signal was read and before it is acted on, so that no earlier note is missed.
    if (sources[0].fd >= 0 && !read_notes(notes)) sources[0].fd = -1;
    if (is_signalled) take_signal((int)signal.ssi_signo);
    if (front.deadline == NO_DEADLINE || now_ms() < front.deadline) continue;
    if (front.ending) stop_waiting_for_node();
    else end_node(front.timeout_status, "timed out");
  }
}

static sigset_t handled_signals(void) {
  sigset_t signals;
  sigemptyset(&signals);
  for (size_t index = 0; index < COUNT_OF(HANDLED_SIGNALS); index++) sigaddset(&signals, HANDLED_SIGNALS[index]);
  struct sigaction hang_up;
  sigaction(SIGHUP, NULL, &hang_up);
  // As under nohup.
  if (hang_up.sa_handler == SIG_IGN) sigdelset(&signals, SIGHUP);
  return signals;
}

int run_front(const char *name, char **words) {
  char root_name[ROOT_NAME_BYTES];
  int notes[2];
  front.name = name;
  // Otherwise one of our own descriptors would take the place of one that the caller has closed.
  for (int fd = 0; fd < 3; fd++)
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) fail("/dev/null");
  sigset_t handled = handled_signals();
  int signals = watch_signals(&handled);
  front.listener = root_listen(root_name);
  if (signals < 0 || front.listener < 0 || pipe2(notes, O_CLOEXEC) || pipe2(front.lifeline, O_CLOEXEC))
    fail("cannot open a descriptor (see ulimit -n)");
  fcntl(notes[0], F_SETFL, O_NONBLOCK);
  describe_start(notes[1], root_name);
  make_room_for_node(name);
  // A daemon's stdout is its link, and a wide pipe carries output faster.
  if (!strcmp(name, "orted")) fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 19);

  start_node(words, notes[1]);
  close(notes[1]);
  // Only Node is to answer to the name of a daemon.
  title_set(strcmp(name, "orted") ? name : "shepherd");
  start_root();
  serve(notes[0], signals);

  struct pollfd output = {STDERR_FILENO, POLLOUT, 0};
  if (front.last_words.used && poll(&output, 1, UNKILLABLE_MS) > 0) fputs(front.last_words.bytes, stderr);
  if (!front.fatal_signal || front.fatal_signal == SIGQUIT) return front.status;
  // A shell ends its loop only if the command died of the signal.
  raise(front.fatal_signal);
  sigprocmask(SIG_UNBLOCK, &handled, NULL);
  return front.status;
}
