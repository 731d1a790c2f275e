// Frames to and from the daemon. Writes block: the daemon always reads, and a stopped one should stop us.
#include "shepherd.h"

#define READ_SIZE 65536

static struct buffer inbox, outbox;

void emit(enum event type, uint32_t id, const void *payload, size_t length) {
  struct frame frame = {(uint32_t)length, type, id};
  buffer_append(&outbox, &frame, sizeof frame);
  buffer_append(&outbox, payload, length);
}

void link_discard(void) { outbox.used = 0; }

// Both return false once the daemon is gone.
bool link_flush(void) {
  for (size_t sent = 0; sent < outbox.used;) {
    ssize_t count = write(LINK_FD, outbox.bytes + sent, outbox.used - sent);
    if (count < 0) return false;
    sent += (size_t)count;
  }
  outbox.used = 0;
  return true;
}

bool link_read(void (*handle)(const struct frame *frame, char *payload)) {
  ssize_t count = read(LINK_FD, buffer_reserve(&inbox, READ_SIZE), READ_SIZE);
  if (count <= 0) return false;
  inbox.used += (size_t)count;
  size_t at = 0;
  for (struct frame frame; inbox.used - at >= sizeof frame; at += sizeof frame + frame.length) {
    memcpy(&frame, inbox.bytes + at, sizeof frame);
    if (inbox.used - at - sizeof frame < frame.length) break;
    handle(&frame, inbox.bytes + at + sizeof frame);
  }
  buffer_drop(&inbox, at);
  return true;
}
