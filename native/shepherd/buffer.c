// Growable byte buffers.
#include "shepherd.h"
#include <stdarg.h>

// Dying by a signal makes the root shepherd end our ranks.
void *resize(void *memory, size_t size) {
  memory = realloc(memory, size ? size : 1);
  if (!memory) abort();
  return memory;
}

char *buffer_reserve(struct buffer *buffer, size_t count) {
  if (buffer->size - buffer->used < count) {
    buffer->size = 2 * buffer->used + count;
    buffer->bytes = resize(buffer->bytes, buffer->size);
  }
  return buffer->bytes + buffer->used;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t count) {
  if (count) memcpy(buffer_reserve(buffer, count), bytes, count);
  buffer->used += count;
}

void buffer_drop(struct buffer *buffer, size_t count) {
  buffer->used -= count;
  if (count && buffer->used) memmove(buffer->bytes, buffer->bytes + count, buffer->used);
}

// Leaves a NUL after the text, outside `used`.
void buffer_print(struct buffer *buffer, const char *format, ...) {
  char *text;
  va_list values;
  va_start(values, format);
  int length = vasprintf(&text, format, values);
  va_end(values);
  if (length < 0) abort();
  buffer_append(buffer, text, (size_t)length + 1);
  buffer->used--;
  free(text);
}
