// Waiting: one epoll set, which a rank either blocks on or has Node's event loop watch.
#include "binding.h"
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

// node-api-headers has no uv.h. These are part of libuv 1's stable ABI, and Node exports them.
enum { UV_POLL = 8, UV_READABLE = 1 };
size_t uv_handle_size(int type);
int uv_poll_init(struct uv_loop_s *loop, void *handle, int fd);
int uv_poll_start(void *handle, int events, void (*ready)(void *handle, int status, int events));
void uv_ref(void *handle);
void uv_unref(void *handle);
void uv_close(void *handle, void (*closed)(void *handle));

typedef struct {
  napi_env env;
  napi_ref callback;
  _Alignas(16) char handle[];
} Watcher;

static Watcher *watcher_of(void *handle) { return (Watcher *)((char *)handle - offsetof(Watcher, handle)); }

static void on_ready(void *handle, int status __attribute__((unused)), int events __attribute__((unused))) {
  napi_env env = watcher_of(handle)->env;
  napi_handle_scope scope;
  napi_value callback, error;
  napi_open_handle_scope(env, &scope);
  napi_get_reference_value(env, watcher_of(handle)->callback, &callback);
  if (napi_make_callback(env, NULL, callback, callback, 0, NULL, NULL) == napi_pending_exception) {
    napi_get_and_clear_last_exception(env, &error);
    napi_fatal_exception(env, error);
  }
  napi_close_handle_scope(env, scope);
}

static void on_closed(void *handle) { free(watcher_of(handle)); }

static void stop_watching(void *data) {
  Watcher *watcher = data;
  napi_delete_reference(watcher->env, watcher->callback);
  uv_close(watcher->handle, on_closed);
}

FUNCTION(watch, 2) {
  struct uv_loop_s *loop;
  napi_value result;
  Watcher *watcher = calloc(1, sizeof *watcher + uv_handle_size(UV_POLL));
  if (!watcher) return outcome(env, -1);
  napi_get_uv_event_loop(env, &loop);
  int status = uv_poll_init(loop, watcher->handle, INT(0));
  if (status < 0) {
    free(watcher);
    return number(env, status);
  }
  watcher->env = env;
  napi_create_reference(env, arg[1], 1, &watcher->callback);
  uv_poll_start(watcher->handle, UV_READABLE, on_ready);
  uv_unref(watcher->handle);
  napi_add_env_cleanup_hook(env, stop_watching, watcher);
  napi_create_external(env, watcher, NULL, NULL, &result);
  return result;
}

FUNCTION(keepAlive, 2) {
  Watcher *watcher;
  napi_get_value_external(env, arg[0], (void **)&watcher);
  (INT(1) ? uv_ref : uv_unref)(watcher->handle);
  return NULL;
}

FUNCTION(unwatch, 1) {
  void *watcher;
  napi_get_value_external(env, arg[0], &watcher);
  napi_remove_env_cleanup_hook(env, stop_watching, watcher);
  stop_watching(watcher);
  return NULL;
}

FUNCTION(epollCreate, 0) { return outcome(env, epoll_create1(EPOLL_CLOEXEC)); }

FUNCTION(epollControl, 4) {
  struct epoll_event event = {.events = INT(3), .data.fd = INT(2)};
  return outcome(env, epoll_ctl(INT(0), INT(1), event.data.fd, &event));
}

FUNCTION(epollWait, 4) {
  int most = INT(2);
  struct epoll_event events[most];
  int count = epoll_wait(INT(0), events, most, INT(3));
  if (count <= 0) return outcome(env, count < 0 && errno == EINTR ? 0 : count);
  int32_t *out = (int32_t *)range(env, arg[1], 0, count * 2 * sizeof *out);
  if (!out) return outcome(env, -1);
  for (int index = 0; index < count; index++) {
    *out++ = events[index].data.fd;
    *out++ = events[index].events;
  }
  return number(env, count);
}

FUNCTION(waitFor, 3) {
  struct pollfd one = {.fd = INT(0), .events = INT(1)};
  return outcome(env, poll(&one, 1, INT(2)));
}

FUNCTION(timerCreate, 0) { return outcome(env, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)); }

FUNCTION(timerSet, 2) {
  int64_t ms = INT(1);
  struct itimerspec when = {.it_value = {ms / 1000, ms % 1000 * 1000000}};
  return outcome(env, timerfd_settime(INT(0), 0, &when, NULL));
}

FUNCTION(yieldCpu, 0) { return outcome(env, sched_yield()); }

FUNCTION(closeFd, 1) { return outcome(env, close(INT(0))); }

void export_events(napi_env env, napi_value exports) {
  EXPORT(watch);
  EXPORT(keepAlive);
  EXPORT(unwatch);
  EXPORT(epollCreate);
  EXPORT(epollControl);
  EXPORT(epollWait);
  EXPORT(waitFor);
  EXPORT(timerCreate);
  EXPORT(timerSet);
  EXPORT(yieldCpu);
  EXPORT(closeFd);
}
