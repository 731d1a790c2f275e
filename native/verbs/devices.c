// Finding, opening and describing devices and their ports.
#include "verbs.h"
#include <stdlib.h>
#include <sys/resource.h>

FUNCTION(raiseMemlock, 0) {
  struct rlimit limit;
  getrlimit(RLIMIT_MEMLOCK, &limit);
  setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return number(env, limit.rlim_cur == RLIM_INFINITY ? __builtin_inf() : (double)limit.rlim_cur);
}

FUNCTION(deviceNames, 0) {
  napi_value result;
  // Node forks to start a child process, and older kernels then lose track of registered pages.
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) ibv_fork_init();
  struct ibv_device **list = ibv_get_device_list(NULL);
  if (!list) return failure(env);
  napi_create_array(env, &result);
  for (int index = 0, count = 0; list[index]; index++)
    if (list[index]->transport_type == IBV_TRANSPORT_IB)
      napi_set_element(env, result, count++, text(env, ibv_get_device_name(list[index])));
  ibv_free_device_list(list);
  return result;
}

static void release(Device *device) {
  int error = errno;
  if (device->srq) ibv_destroy_srq(device->srq);
  if (device->cq) ibv_destroy_cq(device->cq);
  if (device->channel) ibv_destroy_comp_channel(device->channel);
  if (device->pd) ibv_dealloc_pd(device->pd);
  if (device->context) ibv_close_device(device->context);
  free(device);
  errno = error;
}

FUNCTION(openDevice, 1) {
  char name[IBV_SYSFS_NAME_MAX] = "";
  struct ibv_device_attr attr;
  napi_get_value_string_utf8(env, arg[0], name, sizeof name, NULL);
  Device *device = calloc(1, sizeof *device);
  struct ibv_device **list = device ? ibv_get_device_list(NULL) : NULL;
  if (!list) return free(device), failure(env);
  errno = ENODEV;
  for (int index = 0; list[index]; index++)
    if (strcmp(ibv_get_device_name(list[index]), name) == 0) device->context = ibv_open_device(list[index]);
  ibv_free_device_list(list);
  if (!device->context || (errno = ibv_query_device(device->context, &attr)) ||
      !(device->pd = ibv_alloc_pd(device->context)) || !(device->channel = ibv_create_comp_channel(device->context)) ||
      never_block(device->channel->fd) < 0 || never_block(device->context->async_fd) < 0)
    return release(device), failure(env);

  napi_value result = object(env);
  SET("handle", external(env, device));
  SET_NUMBER("ports", attr.phys_port_cnt);
  SET_NUMBER("maxCompletions", attr.max_cqe);
  SET_NUMBER("maxReceives", attr.max_srq ? attr.max_srq_wr : 0);
  SET_NUMBER("maxReadsIn", attr.max_qp_rd_atom);
  SET_NUMBER("maxReadsOut", attr.max_qp_init_rd_atom);
  SET_NUMBER("completionFd", device->channel->fd);
  SET_NUMBER("asyncFd", device->context->async_fd);
  return result;
}

FUNCTION(closeDevice, 1) { return release(POINTER(0)), NULL; }

FUNCTION(createQueues, 3) {
  Device *device = POINTER(0);
  struct ibv_srq_init_attr shared = {.attr = {.max_wr = INT(2), .max_sge = 1}};
  device->cq = ibv_create_cq(device->context, INT(1), NULL, device->channel, 0);
  if (device->cq) device->srq = ibv_create_srq(device->pd, &shared);
  return device->srq ? number(env, 0) : failure(env);
}

FUNCTION(queryPort, 2) {
  struct ibv_context *context = ((Device *)POINTER(0))->context;
  struct ibv_port_attr attr;
  napi_value result = object(env), gids, pkeys;
  int port = INT(1), code = ibv_query_port(context, port, &attr);
  if (code) return status(env, code);

  napi_create_array(env, &gids);
  for (int index = 0, count = 0; index < attr.gid_tbl_len; index++) {
    struct ibv_gid_entry entry;
    if (ibv_query_gid_ex(context, port, index, &entry, 0)) continue; // An empty entry.
    napi_value result = object(env);
    SET_NUMBER("index", index);
    SET("gid", bytes(env, entry.gid.raw, sizeof entry.gid.raw));
    SET("type", text(env, entry.gid_type == IBV_GID_TYPE_ROCE_V2   ? "RoCE v2"
                          : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? "RoCE v1"
                                                                   : "InfiniBand"));
    napi_set_element(env, gids, count++, result);
  }
  napi_create_array(env, &pkeys);
  for (int index = 0; index < attr.pkey_tbl_len; index++) {
    __be16 pkey;
    napi_set_element(env, pkeys, index, number(env, ibv_query_pkey(context, port, index, &pkey) ? 0 : ntohs(pkey)));
  }
  SET("state", text(env, ibv_port_state_str(attr.state)));
  SET_NUMBER("active", attr.state == IBV_PORT_ACTIVE);
  SET_NUMBER("needsGrh", attr.link_layer == IBV_LINK_LAYER_ETHERNET || (attr.flags & IBV_QPF_GRH_REQUIRED));
  SET_NUMBER("lid", attr.lid);
  SET_NUMBER("managerLid", attr.sm_lid);
  SET_NUMBER("mtu", attr.active_mtu);
  SET_NUMBER("maxMessage", attr.max_msg_sz);
  SET("gids", gids);
  SET("pkeys", pkeys);
  return result;
}

FUNCTION(nextAsyncEvent, 1) {
  struct ibv_async_event event;
  if (ibv_get_async_event(((Device *)POINTER(0))->context, &event)) return NULL;
  enum ibv_event_type type = event.event_type;
  napi_value result = object(env);
  SET_NUMBER("type", type);
  SET("text", text(env, ibv_event_type_str(type)));
  if (type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR || type == IBV_EVENT_QP_ACCESS_ERR)
    SET_NUMBER("brokenQueuePair", event.element.qp->qp_num);
  ibv_ack_async_event(&event);
  return result;
}

void export_devices(napi_env env, napi_value exports) {
  EXPORT(raiseMemlock);
  EXPORT(deviceNames);
  EXPORT(openDevice);
  EXPORT(closeDevice);
  EXPORT(createQueues);
  EXPORT(queryPort);
  EXPORT(nextAsyncEvent);
}
