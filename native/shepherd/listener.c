// The loopback port for PMIx. Each connection is reported with the user who owns its other end.
#include "shepherd.h"
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

static struct sockaddr_in address;

// Returns the socket, or -1 with the negated errno in `port`.
int listener_open(int *port) {
  socklen_t size = sizeof address;
  address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int on = 1, fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) || bind(fd, (void *)&address, size) ||
      listen(fd, 65535) || getsockname(fd, (void *)&address, &size)) {
    *port = -errno;
    return -1;
  }
  *port = ntohs(address.sin_port);
  return fd;
}

// -1 if the kernel will not say. A socket that has been closed reads as root's, so it must be established.
static int32_t owner_of(const struct sockaddr_in *peer) {
  struct {
    struct nlmsghdr header;
    struct inet_diag_req_v2 request;
  } query = {{sizeof query, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
             {.sdiag_family = AF_INET,
              .sdiag_protocol = IPPROTO_TCP,
              .idiag_states = ~0U,
              .id = {peer->sin_port, address.sin_port, {peer->sin_addr.s_addr}, {address.sin_addr.s_addr}, 0,
                     {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  struct {
    struct nlmsghdr header;
    struct inet_diag_msg socket;
  } answer;
  int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  bool known = send(fd, &query, sizeof query, 0) > 0 && recv(fd, &answer, sizeof answer, 0) == sizeof answer &&
               answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.socket.idiag_state == TCP_ESTABLISHED;
  close(fd);
  return known ? (int32_t)answer.socket.idiag_uid : -1;
}

// Returns false, and reports it for no rank, if we can take no more connections.
bool listener_accept(int listener) {
  static uint32_t count;
  struct sockaddr_in peer;
  socklen_t size = sizeof peer;
  int fd = accept4(listener, (void *)&peer, &size, SOCK_CLOEXEC);
  if (fd < 0) {
    if (errno != EMFILE && errno != ENFILE) return true;
    EMIT_WORDS(EVENT_FAILED, UINT32_MAX, STEP_DESCRIPTORS, errno);
    return false;
  }
  uint32_t id = channel_id(count++ % (UINT32_MAX / CHANNEL_COUNT), CHANNEL_CONNECTION);
  EMIT_WORDS(EVENT_ACCEPTED, id, owner_of(&peer), ntohs(peer.sin_port));
  channel_add(id, fd);
  return true;
}
