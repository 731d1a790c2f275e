// The shepherd of one job. Everything that the ranks start stays below it, and goes when the daemon does.
#include "shepherd.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static struct buffer owned_paths;
static enum { RUNNING, KILLING, DRAINING } phase;
static bool childless = true;
// Held so that a sweep can read /proc even when the ranks have used up our descriptors.
static int spare_fds[2];

// Makes us a subreaper, and returns a descriptor that is readable when a child has ended.
int watch_children(void) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  return signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void remove_owned_paths(void) {
  for (size_t at = 0; at < owned_paths.used; at += strlen(owned_paths.bytes + at) + 1)
    remove_tree(AT_FDCWD, owned_paths.bytes + at);
  owned_paths.used = 0;
}

static int sweep(void) {
  for (int index = 0; index < 2; index++) close(spare_fds[index]), spare_fds[index] = -1;
  ranks_signal((struct signal_order){SIGKILL, true, 0, slot_count});
  return kill_children(NULL);
}

static void handle(const struct frame *frame, char *payload) {
  struct signal_order order;
  switch ((enum command)frame->type) {
  case OWN: buffer_append(&owned_paths, payload, frame->length); break;
  case APP: rank_set_app(frame->id, payload, frame->length); break;
  case SPAWN: rank_spawn(frame->id, payload, frame->length), childless = false; break;
  case SIGNAL: memcpy(&order, payload, sizeof order), ranks_signal(order); break;
  case WRITE: channel_write(frame->id, payload, frame->length); break;
  case CLOSE: channel_close(frame->id); break;
  case CREDIT: output_credit += frame->id; break;
  case FINISH: phase = frame->id ? KILLING : DRAINING; break;
  }
}

static bool drain_output(void) {
  static uint32_t slot;
  for (; slot < slot_count; slot++)
    if (!channel_drain(slot * KINDS + STDOUT) || !channel_drain(slot * KINDS + STDERR)) return false;
  return true;
}

// Leaves /dev/null on 0 to 2 and the link on LINK_FD, so that ranks inherit nothing by accident.
static void isolate(int link) {
  setsid();
  dup2(link, LINK_FD);
  if (syscall(SYS_close_range, LINK_FD + 1, ~0U, 0))
    for (int fd = LINK_FD + 1; fd < 1024; fd++) close(fd);
  setsockopt(LINK_FD, SOL_SOCKET, SO_SNDBUF, &(int){1 << 19}, sizeof(int));
  int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (int fd = 0; fd < LINK_FD; fd++) dup2(null, fd);
  spare_fds[0] = null, spare_fds[1] = fcntl(null, F_DUPFD_CLOEXEC, 0);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){rank_descriptor_limit.rlim_max, rank_descriptor_limit.rlim_max});
}

void tend_job(int link) {
  enum { LINK, CONTROL, OUTPUT, LISTENER, CHILDREN, SOURCES };
  isolate(link);
  control_poller = epoll_create1(EPOLL_CLOEXEC), output_poller = epoll_create1(EPOLL_CLOEXEC);
  int port, fds[SOURCES] = {LINK_FD, control_poller, output_poller, listener_open(&port), watch_children()};
  struct pollfd sources[SOURCES];
  for (int index = 0; index < SOURCES; index++) sources[index] = (struct pollfd){fds[index], POLLIN, 0};
  EMIT_WORDS(HELLO, 0, getpid(), port);

  while (link_flush()) {
    sources[OUTPUT].fd = output_credit > 0 && phase != DRAINING ? output_poller : -1;
    poll(sources, SOURCES, -1);
    if (sources[LINK].revents && !link_read(handle)) break;
    if (sources[CONTROL].revents) channels_serve_control();
    if (sources[OUTPUT].revents) channels_serve_output();
    if (sources[LISTENER].revents && !listener_accept(sources[LISTENER].fd)) sources[LISTENER].fd = -1;
    struct signalfd_siginfo signal;
    if (sources[CHILDREN].revents) (void)!read(sources[CHILDREN].fd, &signal, sizeof signal);
    if (!childless && (childless = ranks_reap())) emit(EMPTY, slot_count, NULL, 0);

    if (phase == KILLING && childless) phase = DRAINING;
    if (phase == KILLING) sweep();
    if (phase != DRAINING) continue;
    remove_owned_paths();
    if (!drain_output()) continue;
    emit(DONE, 0, NULL, 0);
    // Closing first would fail a write of the daemon's, and Node would drop what it had not read yet.
    for (char ignored[4096]; link_flush() && read(LINK_FD, ignored, sizeof ignored) > 0;) continue;
    _exit(0);
  }

  while (sweep() > 0 && waitpid(-1, NULL, __WALL) > 0)
    while (waitpid(-1, NULL, WNOHANG | __WALL) > 0) continue;
  remove_owned_paths();
  _exit(0);
}
