// Shared by the parts of the verbs addon. src/rank/transport/verbs/addon.ts has the types, and all the policy.
#pragma once
#include "../rank/binding.h"
#include <fcntl.h>
#include <infiniband/verbs.h>

/** One protection domain, completion queue and shared receive queue serve all of a device's ports. */
typedef struct {
  struct ibv_context *context;
  struct ibv_pd *pd;
  struct ibv_comp_channel *channel;
  struct ibv_cq *cq;
  struct ibv_srq *srq;
} Device;

static inline void *pointer(napi_env env, napi_value value) {
  void *result = NULL;
  napi_get_value_external(env, value, &result);
  return result;
}
#define POINTER(index) pointer(env, arg[index])

/** For calls that return NULL and set errno, which some providers forget. */
static inline napi_value failure(napi_env env) { return number(env, errno ? -errno : -EIO); }

/** For calls that return an errno. Some providers return -1 and set it instead. */
static inline napi_value status(napi_env env, int code) { return code < 0 ? failure(env) : number(env, -code); }

static inline napi_value text(napi_env env, const char *value) {
  napi_value result;
  napi_create_string_utf8(env, value, NAPI_AUTO_LENGTH, &result);
  return result;
}

static inline napi_value bytes(napi_env env, const void *data, size_t length) {
  napi_value result;
  napi_create_buffer_copy(env, data ? length : 0, data ? data : "", NULL, &result);
  return result;
}

static inline napi_value external(napi_env env, void *value) {
  napi_value result;
  napi_create_external(env, value, NULL, NULL, &result);
  return result;
}

static inline napi_value object(napi_env env) {
  napi_value result;
  napi_create_object(env, &result);
  return result;
}
#define SET(name, value) napi_set_named_property(env, result, name, value)
#define SET_NUMBER(name, value) SET(name, number(env, value))

static inline napi_value property(napi_env env, napi_value of, const char *name) {
  napi_value result;
  napi_get_named_property(env, of, name, &result);
  return result;
}
#define FIELD(of, name) integer(env, property(env, of, name))

static inline int never_block(int fd) { return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

/** Applies the settings that are ours to choose, however the path was found, and makes the transition. */
int move_queue_pair(napi_env env, struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, napi_value settings);

void export_devices(napi_env env, napi_value exports);
void export_queue_pairs(napi_env env, napi_value exports);
void export_work(napi_env env, napi_value exports);
void export_cm(napi_env env, napi_value exports);
