// Moves bytes between the daemon and the ranks' pipes, ptys and sockets. Output is read only against credit.
#include "shepherd.h"
#include <search.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

// Large pieces cost the daemon far less for each byte.
#define CHUNK (512 * 1024)
#define MOST_PULLED 8
#define MOST_EVENTS 64
#define DEFAULT_PIPE_SIZE 65536
// Wide pipes count against a limit that all of the user's pipes share.
#define MOST_WIDE_PIPES 16
// A client that lets this much pile up unread is not listened to until it catches up.
#define BACKLOG_LIMIT (1 << 20)
// More than a pipe can hold, so only a writer that is still running is cut off.
#define DRAIN_LIMIT (2 << 20)

struct open_channel {
  uint32_t id, watched;
  int fd;
  bool closing, widened;
  pid_t sender;
  size_t drained;
  struct buffer backlog;
};

int control_poller, output_poller;
int64_t output_credit;
static void *channels;

static int by_id(const void *a, const void *b) {
  uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
  return (left > right) - (left < right);
}

static struct open_channel *find(uint32_t id) {
  struct open_channel **node = tfind(&id, &channels, by_id);
  return node ? *node : NULL;
}

static bool is_output(uint32_t id) { return channel_kind(id) == CHANNEL_STDOUT || channel_kind(id) == CHANNEL_STDERR; }

static void watch(struct open_channel *channel, int operation) {
  bool reads = channel_kind(channel->id) != CHANNEL_STDIN && channel->backlog.used < BACKLOG_LIMIT;
  struct epoll_event event = {(reads ? EPOLLIN : 0) | (channel->backlog.used ? EPOLLOUT : 0), {.ptr = channel}};
  if (operation == EPOLL_CTL_MOD && event.events == channel->watched) return;
  channel->watched = event.events;
  if (epoll_ctl(is_output(channel->id) ? output_poller : control_poller, operation, channel->fd, &event)) abort();
}

static void destroy(struct open_channel *channel) {
  emit(EVENT_CLOSED, channel->id, NULL, 0);
  // A rank on its way through exec may still hold the descriptor, which would keep it in the poller.
  watch(channel, EPOLL_CTL_DEL);
  close(channel->fd);
  tdelete(channel, &channels, by_id);
  free(channel->backlog.bytes);
  free(channel);
}

void channel_add(uint32_t id, int fd) {
  struct open_channel *channel = resize(NULL, sizeof *channel);
  *channel = (struct open_channel){.id = id, .fd = fd};
  fcntl(fd, F_SETFL, O_NONBLOCK);
  if (!tsearch(channel, &channels, by_id)) abort();
  watch(channel, EPOLL_CTL_ADD);
}

static void widen(struct open_channel *channel) {
  static int count;
  if (!channel->widened && count < MOST_WIDE_PIPES && fcntl(channel->fd, F_SETPIPE_SZ, CHUNK) > 0) count++;
  channel->widened = true;
}

// All that a rank starts inherits its PMI socket, so only the kernel can say which process uses it.
static ssize_t receive(struct open_channel *channel, char *into, size_t size) {
  if (channel_kind(channel->id) != CHANNEL_PMI) return read(channel->fd, into, size);
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
  struct iovec piece = {into, size};
  struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  ssize_t count = recvmsg(channel->fd, &message, 0);
  struct cmsghdr *header = count > 0 ? CMSG_FIRSTHDR(&message) : NULL;
  if (!header || header->cmsg_type != SCM_CREDENTIALS) return count;
  struct ucred sender;
  memcpy(&sender, CMSG_DATA(header), sizeof sender);
  if (sender.pid != channel->sender) EMIT_WORDS(EVENT_SENDER, channel->id, sender.pid);
  channel->sender = sender.pid;
  return count;
}

// Passes on what these channels hold, up to a chunk in all. Returns how much, or -1 if one ended.
// A pty gives 4 KiB a read, and then the kernel needs a moment to refill it, so they are read in turn.
static ssize_t pull(struct open_channel **group, int count) {
  static char chunk[CHUNK];
  ssize_t share = CHUNK / count, totals[MOST_PULLED] = {0}, sum = 0;
  bool dry[MOST_PULLED] = {false}, ended[MOST_PULLED] = {false};
  for (int at = 0, left = count; left > 0; at = (at + 1) % count) {
    if (dry[at]) continue;
    ssize_t got = receive(group[at], chunk + at * share + totals[at], (size_t)(share - totals[at]));
    if (got > 0) totals[at] += got;
    else ended[at] = got == 0 || errno != EAGAIN;
    dry[at] = got <= 0 || totals[at] == share;
    if (dry[at]) left--;
  }
  for (int at = 0; at < count; at++) {
    if (totals[at]) emit(EVENT_DATA, group[at]->id, chunk + at * share, (size_t)totals[at]);
    if (is_output(group[at]->id)) output_credit -= totals[at];
    if (totals[at] >= DEFAULT_PIPE_SIZE) widen(group[at]);
    if (ended[at]) destroy(group[at]);
    sum = ended[at] || sum < 0 ? -1 : sum + totals[at];
  }
  return sum;
}

static void push(struct open_channel *channel) {
  size_t waiting = channel->backlog.used;
  ssize_t count = waiting ? write(channel->fd, channel->backlog.bytes, waiting) : 0;
  // Nobody will read these, but what the rank wrote before it left must still be read.
  if (count < 0) count = errno == EAGAIN ? 0 : (ssize_t)waiting;
  buffer_drop(&channel->backlog, (size_t)count);
  if (count && channel_kind(channel->id) == CHANNEL_STDIN) EMIT_WORDS(EVENT_WROTE, channel->id, (int32_t)count);
  if (channel->closing && !channel->backlog.used) destroy(channel);
  else watch(channel, EPOLL_CTL_MOD);
}

void channel_write(uint32_t id, const char *bytes, size_t count) {
  struct open_channel *channel = find(id);
  if (!channel) return;
  buffer_append(&channel->backlog, bytes, count);
  push(channel);
}

// Closes once the backlog is written.
void channel_close(uint32_t id) {
  struct open_channel *channel = find(id);
  if (!channel) return;
  channel->closing = true;
  push(channel);
}

void channel_resize(uint32_t id, const char *payload) {
  struct open_channel *channel = find(id);
  uint32_t size[2];
  memcpy(size, payload, sizeof size);
  if (channel) ioctl(channel->fd, TIOCSWINSZ, &(struct winsize){.ws_row = (unsigned short)size[0], .ws_col = (unsigned short)size[1]});
}

// Passes on what the channel holds now. Returns false if credit ran out first.
bool channel_drain(uint32_t id) {
  for (struct open_channel *channel; (channel = find(id)) && channel->drained < DRAIN_LIMIT;) {
    if (is_output(id) && output_credit <= 0) return false;
    ssize_t count = pull(&channel, 1);
    if (count < CHUNK) break;
    channel->drained += (size_t)count;
  }
  return true;
}

// Returns whether more channels may be ready.
bool channels_serve_control(void) {
  struct epoll_event events[MOST_EVENTS];
  int count = epoll_wait(control_poller, events, MOST_EVENTS, 0);
  for (int at = 0; at < count; at++) {
    struct open_channel *channel = events[at].data.ptr;
    bool hung_up = events[at].events & (EPOLLHUP | EPOLLERR);
    if (channel_kind(channel->id) == CHANNEL_STDIN && hung_up) destroy(channel);
    else if ((hung_up || events[at].events & EPOLLIN) && pull(&channel, 1) < 0) continue;
    else if (events[at].events & EPOLLOUT) push(channel);
  }
  return count == MOST_EVENTS;
}

// The poller's ready list rotates, so no rank starves another.
void channels_serve_output(void) {
  struct epoll_event events[MOST_PULLED];
  struct open_channel *group[MOST_PULLED];
  for (int served = 0, count; served < MOST_EVENTS && output_credit > 0; served += count) {
    count = epoll_wait(output_poller, events, MOST_PULLED, 0);
    if (count <= 0) return;
    for (int at = 0; at < count; at++) group[at] = events[at].data.ptr;
    pull(group, count);
  }
}
