// Arguments and results for both addons. Their only caller is src/rank, so types are trusted; ranges are
// not, since users can detach buffers. A call that fails returns minus errno.
#pragma once
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <node_api.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define FUNCTION(name, count)                                           \
  static napi_value name##_body(napi_env env, const napi_value *arg);   \
  static napi_value name(napi_env env, napi_callback_info info) {       \
    napi_value arg[count + 1];                                          \
    size_t given = count;                                               \
    napi_get_cb_info(env, info, &given, arg, NULL, NULL);               \
    return name##_body(env, arg);                                       \
  }                                                                     \
  static napi_value name##_body(napi_env env, const napi_value *arg __attribute__((unused)))

#define EXPORT(name)                                                    \
  do {                                                                  \
    napi_value function;                                                \
    napi_create_function(env, #name, NAPI_AUTO_LENGTH, name, NULL, &function); \
    napi_set_named_property(env, exports, #name, function);             \
  } while (0)

static inline int64_t integer(napi_env env, napi_value value) {
  int64_t result = 0;
  napi_get_value_int64(env, value, &result);
  return result;
}
#define INT(index) integer(env, arg[index])

static inline napi_value number(napi_env env, double value) {
  napi_value result;
  napi_create_double(env, value, &result);
  return result;
}

/** For calls that return -1 and set errno. */
static inline napi_value outcome(napi_env env, int64_t result) { return number(env, result < 0 ? -errno : result); }

/** For a call that has failed after it opened `fd`, or in opening it. */
static inline napi_value give_up(napi_env env, int fd) {
  int error = errno;
  if (fd >= 0) close(fd);
  return number(env, -error);
}

/** `length` bytes from `start` of a typed array, or NULL with EFAULT if it does not have them. */
static inline char *range(napi_env env, napi_value view, size_t start, size_t length) {
  static char nothing;
  void *data = NULL;
  size_t size = 0;
  if (length == 0) return &nothing;
  napi_get_buffer_info(env, view, &data, &size);
  if (start <= size && length <= size - start) return (char *)data + start;
  errno = EFAULT;
  return NULL;
}

static inline socklen_t ip_address(napi_env env, napi_value text, int port, struct sockaddr_storage *out) {
  char name[INET6_ADDRSTRLEN] = "";
  struct sockaddr_in *v4 = (void *)out;
  struct sockaddr_in6 *v6 = (void *)out;
  napi_get_value_string_utf8(env, text, name, sizeof name, NULL);
  memset(out, 0, sizeof *out);
  if (inet_pton(AF_INET, name, &v4->sin_addr) == 1) {
    v4->sin_family = AF_INET;
    v4->sin_port = htons(port);
    return sizeof *v4;
  }
  if (inet_pton(AF_INET6, name, &v6->sin6_addr) != 1) return 0;
  v6->sin6_family = AF_INET6;
  v6->sin6_port = htons(port);
  return sizeof *v6;
}
