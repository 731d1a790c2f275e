// The root shepherd forks one shepherd for each connection from its daemon: forking Node costs ten times
// as much. If a job's shepherd is killed, the root inherits its processes and ends them.
#include "shepherd.h"
#include <poll.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

// An unkillable process must not hold the link open for ever once the daemon has gone.
#define LINGER_MS 5000

static pid_t daemon_pid, *shepherds;
static size_t shepherd_count;

// The name fills the whole address, because Node's versions disagree on how to pad a shorter one.
int root_listen(char name[static 108]) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  unsigned long long token = (unsigned)getpid();
  syscall(SYS_getrandom, &token, sizeof token, 0);
  snprintf(name, 108, "orte-shepherd-%093llx", token);
  memcpy(address.sun_path + 1, name, 107);
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  return fd < 0 || bind(fd, (void *)&address, sizeof address) || listen(fd, 4096) ? -1 : fd;
}

static pid_t *find_shepherd(pid_t pid) {
  for (size_t index = 0; index < shepherd_count; index++)
    if (shepherds[index] == pid) return &shepherds[index];
  return NULL;
}

static bool is_ours(pid_t pid) { return pid == daemon_pid || find_shepherd(pid); }

static void fork_shepherd(int listener) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  int link = accept(listener, NULL, NULL);
  if (link < 0) return;
  if (!getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.pid == daemon_pid) {
    pid_t pid = fork();
    if (pid == 0) tend_job(link);
    shepherds = resize(shepherds, (shepherd_count + 1) * sizeof *shepherds);
    if (pid > 0) shepherds[shepherd_count++] = pid;
  }
  close(link);
}

// The daemon is either our child, or our parent and the other end of `lifeline`. Returns its exit status.
int root_serve(int listener, pid_t daemon, int lifeline) {
  struct pollfd sources[] = {{listener, POLLIN, 0}, {lifeline, POLLIN, 0}, {watch_children(), POLLIN, 0}};
  struct signalfd_siginfo signal;
  bool sweeping = false;
  int result = 0, status;
  for (daemon_pid = daemon;;) {
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      pid_t *shepherd = find_shepherd(pid);
      if (shepherd) *shepherd = shepherds[--shepherd_count], sweeping |= WIFSIGNALED(status);
      if (pid != daemon_pid) continue;
      result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      daemon_pid = 0;
    }
    if (sweeping) sweeping = kill_children(is_ours) > 0;
    if (!daemon_pid && !shepherd_count && !sweeping) return result;
    if (poll(sources, 3, daemon_pid ? -1 : LINGER_MS) == 0) return result;
    if (sources[0].revents) fork_shepherd(listener);
    if (sources[1].revents) daemon_pid = 0, sources[1].fd = -1;
    if (sources[2].revents) (void)!read(sources[2].fd, &signal, sizeof signal);
  }
}
