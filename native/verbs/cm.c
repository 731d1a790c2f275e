// The RDMA connection manager. It finds paths and carries the handshake, but the queue pairs stay ours, so
// that both ways of connecting share one device context and one set of timeouts. An id is its address.
#include "verbs.h"
#include <rdma/rdma_cma.h>

#define ID(index) ((struct rdma_cm_id *)(uintptr_t)INT(index))

FUNCTION(cmOpen, 0) {
  struct rdma_event_channel *channel = rdma_create_event_channel();
  if (!channel) return failure(env);
  never_block(channel->fd);
  napi_value result = object(env);
  SET("handle", external(env, channel));
  SET_NUMBER("fd", channel->fd);
  return result;
}

FUNCTION(cmClose, 1) { return rdma_destroy_event_channel(POINTER(0)), NULL; }

/** A new id, on a free port of a local address. */
FUNCTION(cmBind, 2) {
  struct sockaddr_storage address;
  struct rdma_cm_id *id;
  ip_address(env, arg[1], 0, &address);
  if (rdma_create_id(POINTER(0), &id, NULL, RDMA_PS_TCP)) return failure(env);
  if (rdma_bind_addr(id, (void *)&address) == 0) return number(env, (uintptr_t)id);
  napi_value result = failure(env);
  rdma_destroy_id(id);
  return result;
}

FUNCTION(cmPort, 1) { return number(env, ntohs(rdma_get_src_port(ID(0)))); }

FUNCTION(cmListen, 1) { return outcome(env, rdma_listen(ID(0), 0)); }

FUNCTION(cmResolveAddress, 4) {
  struct sockaddr_storage address;
  ip_address(env, arg[1], INT(2), &address);
  return outcome(env, rdma_resolve_addr(ID(0), NULL, (void *)&address, INT(3)));
}

/** The kernel derives the path's priority from the traffic class, so that is set first. */
FUNCTION(cmResolveRoute, 3) {
  uint8_t class = INT(2);
  if (INT(2) >= 0 && rdma_set_option(ID(0), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &class, sizeof class))
    return failure(env);
  return outcome(env, rdma_resolve_route(ID(0), INT(1)));
}

static struct rdma_conn_param connection(napi_env env, const napi_value *arg) {
  int reads = FIELD(arg[2], "reads");
  return (struct rdma_conn_param){.qp_num = INT(1), .srq = 1, .initiator_depth = reads, .responder_resources = reads};
}

FUNCTION(cmConnect, 5) {
  struct rdma_conn_param param = connection(env, arg);
  param.private_data_len = INT(4);
  param.private_data = range(env, arg[3], 0, param.private_data_len);
  return outcome(env, param.private_data ? rdma_connect(ID(0), &param) : -1);
}

FUNCTION(cmAccept, 3) {
  struct rdma_conn_param param = connection(env, arg);
  return outcome(env, rdma_accept(ID(0), &param));
}

FUNCTION(cmReject, 2) {
  int32_t reason = INT(1);
  return outcome(env, rdma_reject(ID(0), &reason, sizeof reason));
}

FUNCTION(cmConnectQueuePair, 3) {
  for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
    struct ibv_qp_attr attr = {.qp_state = state};
    int mask;
    if (rdma_init_qp_attr(ID(0), &attr, &mask)) return failure(env);
    attr.qp_state = state;
    int code = move_queue_pair(env, POINTER(1), &attr, mask, arg[2]);
    if (code) return status(env, code);
  }
  return number(env, 0);
}

FUNCTION(cmEstablish, 1) { return outcome(env, rdma_establish(ID(0))); }

/** The kernel tells the peer, and we do not wait for its answer. */
FUNCTION(cmDestroy, 1) { return outcome(env, rdma_destroy_id(ID(0))); }

FUNCTION(cmNextEvent, 1) {
  struct rdma_cm_event *event;
  if (rdma_get_cm_event(POINTER(0), &event)) return NULL;
  napi_value result = object(env);
  SET("name", text(env, rdma_event_str(event->event)));
  SET_NUMBER("id", (uintptr_t)event->id);
  SET_NUMBER("status", event->status);
  SET("data", bytes(env, event->param.conn.private_data, event->param.conn.private_data_len));
  rdma_ack_cm_event(event);
  return result;
}

void export_cm(napi_env env, napi_value exports) {
  EXPORT(cmOpen);
  EXPORT(cmClose);
  EXPORT(cmBind);
  EXPORT(cmPort);
  EXPORT(cmListen);
  EXPORT(cmResolveAddress);
  EXPORT(cmResolveRoute);
  EXPORT(cmConnect);
  EXPORT(cmAccept);
  EXPORT(cmReject);
  EXPORT(cmConnectQueuePair);
  EXPORT(cmEstablish);
  EXPORT(cmDestroy);
  EXPORT(cmNextEvent);
}
