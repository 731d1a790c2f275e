// Non-blocking stream sockets. An address is an IP address and a port or, with port -1, an abstract name.
#include "binding.h"
#include <netinet/tcp.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

static socklen_t address_of(napi_env env, const napi_value *arg, struct sockaddr_storage *out) {
  if (INT(1) >= 0) return ip_address(env, arg[0], INT(1), out);
  struct sockaddr_un *local = (void *)out;
  size_t length = 0;
  *local = (struct sockaddr_un){.sun_family = AF_UNIX};
  napi_get_value_string_utf8(env, arg[0], local->sun_path + 1, sizeof local->sun_path - 1, &length);
  return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

FUNCTION(listenOn, 2) {
  struct sockaddr_storage address;
  socklen_t size = address_of(env, arg, &address);
  int fd = socket(address.ss_family, SOCK_STREAM | FLAGS, 0);
  if (fd < 0 || bind(fd, (void *)&address, size) < 0 || listen(fd, INT32_MAX) < 0) return give_up(env, fd);
  return number(env, fd);
}

FUNCTION(connectTo, 2) {
  struct sockaddr_storage address;
  socklen_t size = address_of(env, arg, &address);
  int fd = socket(address.ss_family, SOCK_STREAM | FLAGS, 0);
  if (fd < 0 || (connect(fd, (void *)&address, size) < 0 && errno != EINPROGRESS)) return give_up(env, fd);
  return number(env, fd);
}

FUNCTION(acceptFrom, 1) { return outcome(env, accept4(INT(0), NULL, NULL, FLAGS)); }

FUNCTION(portOf, 1) {
  struct sockaddr_in6 address; // The port lies at the same offset in both families.
  socklen_t size = sizeof address;
  return outcome(env, getsockname(INT(0), (void *)&address, &size) < 0 ? -1 : ntohs(address.sin6_port));
}

FUNCTION(tuneTcp, 4) {
  int fd = INT(0), on = 1, idle = INT(1), interval = INT(2), count = INT(3);
  return outcome(env, setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) |
                          setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) |
                          setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof idle) |
                          setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval, sizeof interval) |
                          setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &count, sizeof count));
}

FUNCTION(setCongestionControl, 2) {
  char name[16] = "";
  size_t length = 0;
  napi_get_value_string_utf8(env, arg[1], name, sizeof name, &length);
  return outcome(env, setsockopt(INT(0), IPPROTO_TCP, TCP_CONGESTION, name, length));
}

FUNCTION(retransmissions, 1) {
  struct tcp_info info;
  socklen_t size = sizeof info;
  return outcome(env, getsockopt(INT(0), IPPROTO_TCP, TCP_INFO, &info, &size) < 0 ? -1 : info.tcpi_retransmits);
}

FUNCTION(peerCredentials, 2) {
  socklen_t size = sizeof(struct ucred);
  char *out = range(env, arg[1], 0, size);
  return outcome(env, out ? getsockopt(INT(0), SOL_SOCKET, SO_PEERCRED, out, &size) : -1);
}

FUNCTION(sendBytes, 4) {
  size_t length = INT(3);
  char *bytes = range(env, arg[1], INT(2), length);
  return outcome(env, bytes ? send(INT(0), bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL) : -1);
}

FUNCTION(sendBoth, 7) {
  struct iovec parts[] = {{range(env, arg[1], INT(2), INT(3)), INT(3)}, {range(env, arg[4], INT(5), INT(6)), INT(6)}};
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
  if (!parts[0].iov_base || !parts[1].iov_base) return outcome(env, -1);
  return outcome(env, sendmsg(INT(0), &message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

FUNCTION(receiveBytes, 4) {
  size_t length = INT(3);
  char *bytes = range(env, arg[1], INT(2), length);
  return outcome(env, bytes ? recv(INT(0), bytes, length, MSG_DONTWAIT) : -1);
}

/** A message of one number and one descriptor. */
typedef struct {
  int32_t word;
  struct iovec part;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  struct msghdr message;
} DescriptorMessage;

static struct cmsghdr *prepare(DescriptorMessage *passed) {
  *passed = (DescriptorMessage){.part = {&passed->word, sizeof passed->word}};
  passed->message = (struct msghdr){
      .msg_iov = &passed->part, .msg_iovlen = 1, .msg_control = passed->control, .msg_controllen = sizeof passed->control};
  return (struct cmsghdr *)passed->control;
}

FUNCTION(sendDescriptor, 3) {
  DescriptorMessage passed;
  struct cmsghdr *header = prepare(&passed);
  int fd = INT(2);
  passed.word = INT(1);
  *header = (struct cmsghdr){.cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS, .cmsg_len = CMSG_LEN(sizeof fd)};
  memcpy(CMSG_DATA(header), &fd, sizeof fd);
  return outcome(env, sendmsg(INT(0), &passed.message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

FUNCTION(receiveDescriptor, 2) {
  DescriptorMessage passed;
  struct cmsghdr *header = prepare(&passed);
  char *word = range(env, arg[1], 0, sizeof passed.word);
  int fd;
  if (!word || recvmsg(INT(0), &passed.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) return outcome(env, -1);
  if (header->cmsg_type != SCM_RIGHTS) return number(env, passed.message.msg_flags & MSG_CTRUNC ? -EMFILE : -EPROTO);
  memcpy(word, &passed.word, sizeof passed.word);
  memcpy(&fd, CMSG_DATA(header), sizeof fd);
  return number(env, fd);
}

void export_sockets(napi_env env, napi_value exports) {
  EXPORT(listenOn);
  EXPORT(connectTo);
  EXPORT(acceptFrom);
  EXPORT(portOf);
  EXPORT(tuneTcp);
  EXPORT(setCongestionControl);
  EXPORT(retransmissions);
  EXPORT(peerCredentials);
  EXPORT(sendBytes);
  EXPORT(sendBoth);
  EXPORT(receiveBytes);
  EXPORT(sendDescriptor);
  EXPORT(receiveDescriptor);
}
