// The root shepherd forks one shepherd for each connection from its daemon: forking Node costs ten times
// as much. If a job's shepherd is killed, the root inherits its processes and ends them.
#include "shepherd.h"
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

// An unkillable process must not keep the command for ever once the daemon has gone.
#define LINGER_MS 5000

static struct shepherd {
  pid_t pid;
  // It only looks after descendants that the user chose to keep, and is not waited for.
  bool detached;
} *shepherds;
static size_t shepherd_count;

// The name fills the whole address, because Node's versions disagree on how to pad a shorter one.
int root_listen(char name[static ROOT_NAME_BYTES]) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  unsigned long long token = (unsigned)getpid();
  syscall(SYS_getrandom, &token, sizeof token, 0);
  snprintf(name, ROOT_NAME_BYTES, "orte-shepherd-%093llx", token);
  memcpy(address.sun_path + 1, name, ROOT_NAME_BYTES - 1);
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  return fd < 0 || bind(fd, (void *)&address, sizeof address) || listen(fd, 4096) ? -1 : fd;
}

static struct shepherd *find_shepherd(pid_t pid) {
  for (size_t index = 0; index < shepherd_count; index++)
    if (shepherds[index].pid == pid) return &shepherds[index];
  return NULL;
}

static bool is_shepherd(pid_t pid) { return find_shepherd(pid); }

static bool has_busy_shepherd(void) {
  for (size_t index = 0; index < shepherd_count; index++)
    if (!shepherds[index].detached) return true;
  return false;
}

static void fork_shepherd(int listener, pid_t daemon) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  int link = accept(listener, NULL, NULL);
  if (link < 0) return;
  if (!getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.pid == daemon) {
    pid_t pid = fork();
    if (pid == 0) run_job(link);
    shepherds = resize(shepherds, (shepherd_count + 1) * sizeof *shepherds);
    if (pid > 0) shepherds[shepherd_count++] = (struct shepherd){pid, false};
  }
  close(link);
}

// Returns whether a shepherd was killed, and so has left its processes to us.
static bool reap(void) {
  bool killed = false;
  int status;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
    struct shepherd *shepherd = find_shepherd(pid);
    if (!shepherd) continue;
    killed |= WIFSIGNALED(status);
    *shepherd = shepherds[--shepherd_count];
  }
  return killed;
}

static void read_signals(int fd) {
  struct signalfd_siginfo signal;
  while (read(fd, &signal, sizeof signal) > 0) {
    struct shepherd *sender = find_shepherd((pid_t)signal.ssi_pid);
    if (sender && (int)signal.ssi_signo == SIGNAL_DETACHED) sender->detached = true;
  }
}

// `lifeline` reaches its end when the daemon has gone.
void run_root(int listener, pid_t daemon, int lifeline) {
  enum { LISTENER, LIFELINE, SIGNALS };
  int kept[] = {listener, lifeline};
  title_set("shepherd");
  isolate(kept, COUNT_OF(kept));
  struct pollfd sources[] = {{kept[0], POLLIN, 0}, {kept[1], POLLIN, 0}, {watch_children(), POLLIN, 0}};
  bool sweeping = false, daemon_lives = true;
  while (daemon_lives || sweeping || has_busy_shepherd()) {
    if (poll(sources, COUNT_OF(sources), daemon_lives ? -1 : LINGER_MS) == 0) break;
    if (sources[LISTENER].revents) fork_shepherd(sources[LISTENER].fd, daemon);
    if (sources[LIFELINE].revents) {
      daemon_lives = false;
      sources[LISTENER].fd = sources[LIFELINE].fd = -1;
    }
    read_signals(sources[SIGNALS].fd);
    sweeping |= reap();
    if (sweeping) sweeping = kill_children(is_shepherd) > 0;
  }
  _exit(0);
}
