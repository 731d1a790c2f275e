// Lists the host's IPv4 interfaces that are up. Node leaves out one that has no carrier, such as a bridge with no
// container on it, but MPI libraries use those too.
#include "shepherd.h"
#include <arpa/inet.h>
#include <net/if.h>
#include <sys/ioctl.h>

// The list must fit in a variable.
#define MOST_ADDRESSES 512

static bool is_plain_text(const char *name) {
  for (; *name; name++)
    if (*name <= ' ' || *name > '~' || *name == '"' || *name == '\\') return false;
  return true;
}

// As a JSON list of [name, address], without loopback.
void describe_interfaces(struct buffer *json) {
  static struct ifreq entries[MOST_ADDRESSES];
  struct ifconf list = {.ifc_len = sizeof entries, .ifc_req = entries};
  int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  size_t count = ioctl(fd, SIOCGIFCONF, &list) == 0 ? (size_t)list.ifc_len / sizeof *entries : 0;
  const char *separator = "";
  buffer_print(json, "[");
  for (struct ifreq *entry = entries; entry < entries + count; entry++) {
    struct sockaddr_in address;
    memcpy(&address, &entry->ifr_addr, sizeof address);
    if (ioctl(fd, SIOCGIFFLAGS, entry) || (entry->ifr_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    if (!is_plain_text(entry->ifr_name)) continue;
    buffer_print(json, "%s[\"%s\",\"%s\"]", separator, entry->ifr_name, inet_ntoa(address.sin_addr));
    separator = ",";
  }
  buffer_print(json, "]");
  close(fd);
}
