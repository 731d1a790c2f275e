// The shepherd of one job. Everything that the ranks start stays below it, and goes when the daemon does.
#include "shepherd.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

static enum { RUNNING, KILLING, REMOVING, DRAINING } phase;
static uint32_t finish_flags;
static bool childless = true;
// Held so that a sweep can read /proc even when the ranks have used up our descriptors.
static int spare_fds[2];

static int sweep(void) {
  for (size_t index = 0; index < COUNT_OF(spare_fds); index++) {
    close(spare_fds[index]);
    spare_fds[index] = -1;
  }
  ranks_signal((struct signal_order){SIGKILL, SIGNAL_FLAG_GROUP, 0, rank_count});
  return kill_children(NULL);
}

static void handle(const struct frame *frame, char *payload) {
  struct signal_order order;
  switch ((enum command)frame->type) {
  case COMMAND_SETUP: launch_set_up(payload); break;
  case COMMAND_OWN: own(payload, frame->length); break;
  case COMMAND_APP: launch_set_app(frame->id, payload, frame->length); break;
  case COMMAND_SPAWN:
    rank_spawn(frame->id, payload, frame->length);
    childless = false;
    break;
  case COMMAND_SIGNAL:
    memcpy(&order, payload, sizeof order);
    ranks_signal(order);
    break;
  case COMMAND_WRITE: channel_write(frame->id, payload, frame->length); break;
  case COMMAND_CLOSE: channel_close(frame->id); break;
  case COMMAND_RESIZE: channel_resize(frame->id, payload); break;
  case COMMAND_CREDIT: output_credit += frame->id; break;
  case COMMAND_FINISH:
    finish_flags = frame->id;
    phase = finish_flags & FINISH_FLAG_KILL ? KILLING : REMOVING;
    break;
  }
}

static void reap(int signals) {
  struct signalfd_siginfo signal;
  while (read(signals, &signal, sizeof signal) > 0) continue;
  if (childless) return;
  childless = ranks_reap();
  if (childless) emit(EVENT_EMPTY, rank_count, NULL, 0);
}

static bool drain_output(void) {
  static uint32_t index;
  for (; index < rank_count; index++) {
    if (!channel_drain(channel_id(index, CHANNEL_STDOUT))) return false;
    if (!channel_drain(channel_id(index, CHANNEL_STDERR))) return false;
  }
  return true;
}

// Takes the next steps after a finish command. Returns true once there are none left.
static bool go_on_finishing(void) {
  if (phase == KILLING && childless) phase = REMOVING;
  if (phase == KILLING) sweep();
  if (phase == REMOVING) {
    // Removing may never return, so the daemon first hears of all that has happened.
    drain_output();
    link_flush();
    remove_owned(finish_flags & FINISH_FLAG_FAILED);
    emit(EVENT_REMOVED, 0, NULL, 0);
    phase = DRAINING;
  }
  return phase == DRAINING && drain_output();
}

// Returns false if the daemon has gone.
static bool serve(int listener, int signals) {
  enum { LINK, LAUNCHES, CONTROL, OUTPUT, LISTENER, SIGNALS, SOURCES };
  int fds[SOURCES] = {LINK_FD, launch_poller, control_poller, output_poller, listener, signals};
  struct pollfd sources[SOURCES];
  for (int index = 0; index < SOURCES; index++) sources[index] = (struct pollfd){fds[index], POLLIN, 0};
  while (link_flush()) {
    sources[OUTPUT].fd = output_credit > 0 && phase != DRAINING ? output_poller : -1;
    poll(sources, SOURCES, -1);
    if (sources[LINK].revents && !link_read(handle)) break;
    if (sources[LAUNCHES].revents) ranks_serve_launches();
    if (sources[CONTROL].revents) channels_serve_control();
    if (sources[OUTPUT].revents) channels_serve_output();
    if (sources[LISTENER].revents && !listener_accept(listener)) sources[LISTENER].fd = -1;
    if (sources[SIGNALS].revents || sources[LINK].revents) reap(signals);
    if (go_on_finishing()) return true;
  }
  return false;
}

// A write to a pipe that nobody reads would kill a descendant that the user chose to keep.
static void discard_output_of_descendants(int signals) {
  struct pollfd sources[] = {{output_poller, POLLIN, 0}, {signals, POLLIN, 0}};
  while (!childless) {
    poll(sources, COUNT_OF(sources), -1);
    output_credit = INT32_MAX;
    channels_serve_output();
    reap(signals);
    link_discard();
  }
}

void run_job(int link) {
  pid_t root = getppid();
  isolate(&link, 1);
  setsockopt(LINK_FD, SOL_SOCKET, SO_SNDBUF, &(int){1 << 19}, sizeof(int));
  for (size_t index = 0; index < COUNT_OF(spare_fds); index++) spare_fds[index] = fcntl(0, F_DUPFD_CLOEXEC, 0);
  launch_poller = epoll_create1(EPOLL_CLOEXEC);
  control_poller = epoll_create1(EPOLL_CLOEXEC);
  output_poller = epoll_create1(EPOLL_CLOEXEC);
  int port, listener = listener_open(&port), signals = watch_children();
  EMIT_WORDS(EVENT_HELLO, 0, getpid(), port);

  if (!serve(listener, signals)) {
    while (sweep() > 0 && waitpid(-1, NULL, __WALL) > 0)
      while (waitpid(-1, NULL, WNOHANG | __WALL) > 0) continue;
    remove_owned(true);
    _exit(0);
  }
  emit(EVENT_DONE, 0, NULL, 0);
  // Closing first would fail a write of the daemon's, and Node would drop what it had not read yet.
  for (char ignored[4096]; link_flush() && read(LINK_FD, ignored, sizeof ignored) > 0;) continue;
  close(listener);
  if (!childless && getppid() == root) signal_process(root, SIGNAL_DETACHED);
  discard_output_of_descendants(signals);
  _exit(0);
}
