// The job's ranks on this host: starting, signalling and reaping them.
#include "shepherd.h"
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

// Ranks that talk without a pause must not put a signal off for ever.
#define MOST_ROUNDS_BEFORE_SIGNAL 64

int launch_poller;
uint32_t rank_count;
// By index. The pid is 0 for one that never started or has been reaped, so no other process is signalled.
static struct launch *ranks;

// The daemon skips the indexes of ranks that it could not prepare.
static void make_room_for(uint32_t index) {
  if (index < rank_count) return;
  ranks = resize(ranks, (index + 1) * sizeof *ranks);
  while (rank_count <= index) ranks[rank_count++] = (struct launch){.pid = 0, .report = -1};
}

void rank_spawn(uint32_t index, char *payload, size_t length) {
  struct launch_error failure;
  make_room_for(index);
  if (!launch_begin(&ranks[index], payload, length, &failure)) {
    EMIT_WORDS(EVENT_FAILED, index, failure.step, failure.error);
    return;
  }
  struct epoll_event event = {EPOLLIN, {.u32 = index}};
  if (epoll_ctl(launch_poller, EPOLL_CTL_ADD, ranks[index].report, &event)) abort();
}

// A pipe's inode has 32 bits.
static int32_t inode_of(int fd) {
  struct stat file;
  return fd < 0 || fstat(fd, &file) ? 0 : (int32_t)file.st_ino;
}

static void finish_launch(uint32_t index) {
  struct launch *rank = &ranks[index];
  struct launch_error failure;
  epoll_ctl(launch_poller, EPOLL_CTL_DEL, rank->report, NULL);
  if (!launch_finish(rank, &failure)) {
    EMIT_WORDS(EVENT_FAILED, index, failure.step, failure.error);
    return;
  }
  EMIT_WORDS(EVENT_STARTED, index, rank->pid, inode_of(rank->fds[0]), inode_of(rank->fds[1]), inode_of(rank->fds[2]));
  for (uint32_t fd = 0; fd < RANK_FDS; fd++)
    if (rank->fds[fd] >= 0) channel_add(channel_id(index, fd), rank->fds[fd]);
}

void ranks_serve_launches(void) {
  struct epoll_event events[64];
  int count = epoll_wait(launch_poller, events, COUNT_OF(events), 0);
  for (int at = 0; at < count; at++) finish_launch(events[at].data.u32);
}

// Whatever the daemon has heard of before this event, or hears of the ranks in it, was not our signal's doing.
static void announce_signal(void) {
  for (int round = 0; round < MOST_ROUNDS_BEFORE_SIGNAL && channels_serve_control(); round++) continue;
  ranks_reap();
  struct buffer exiting = {0};
  for (uint32_t index = 0; index < rank_count; index++)
    if (ranks[index].pid && is_exiting(ranks[index].pid)) buffer_append(&exiting, &index, sizeof index);
  emit(EVENT_SIGNALLED, 0, exiting.bytes, exiting.used);
  free(exiting.bytes);
}

void ranks_signal(struct signal_order order) {
  if (order.flags & SIGNAL_FLAG_ANNOUNCE) announce_signal();
  bool whole_group = order.flags & SIGNAL_FLAG_GROUP;
  for (uint32_t index = order.first_index; index < order.end_index && index < rank_count; index++) {
    pid_t pid = ranks[index].pid;
    if (!pid) continue;
    if (whole_group) signal_group(pid, (int)order.signal);
    // A rank may have left the group that it was started in.
    if (!whole_group || getpgid(pid) != pid) signal_process(pid, (int)order.signal);
  }
}

// A program whose wrapper died first is reaped by us, and is known by its process group.
static void report_usage(pid_t group, const struct rusage *usage) {
  struct timeval cpu;
  timeradd(&usage->ru_utime, &usage->ru_stime, &cpu);
  for (uint32_t index = 0; index < rank_count; index++)
    if (ranks[index].group == group) EMIT_WORDS(EVENT_USED, index, (int32_t)cpu.tv_sec, (int32_t)cpu.tv_usec, (int32_t)usage->ru_maxrss);
}

static void reap_child(pid_t pid) {
  uint32_t index = 0;
  while (index < rank_count && ranks[index].pid != pid) index++;
  pid_t group = index < rank_count ? pid : getpgid(pid);
  int status;
  struct rusage usage;
  if (wait4(pid, &status, __WALL, &usage) != pid) return;
  report_usage(group, &usage);
  if (index == rank_count) return;
  if (ranks[index].report >= 0) finish_launch(index);
  if (!ranks[index].pid) return;
  ranks[index].pid = 0;
  // An abort that it sent must come before its exit.
  channel_drain(channel_id(index, CHANNEL_PMI));
  if (WIFSIGNALED(status)) EMIT_WORDS(EVENT_EXITED, index, 0, WTERMSIG(status), WCOREDUMP(status) != 0);
  else EMIT_WORDS(EVENT_EXITED, index, WEXITSTATUS(status), 0, 0);
}

// Returns true if no process at all is left below us.
bool ranks_reap(void) {
  for (;;) {
    siginfo_t child = {0};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL)) return true;
    if (!child.si_pid) return false;
    reap_child(child.si_pid);
  }
}
