// Registering memory, posting work and collecting its completions.
#include "verbs.h"

FUNCTION(registerMemory, 4) {
  size_t length = INT(2);
  char *start = range(env, arg[1], 0, length);
  int access = INT(3) ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_LOCAL_WRITE;
  struct ibv_mr *region = start ? ibv_reg_mr(((Device *)POINTER(0))->pd, start, length, access) : NULL;
  if (!region) return failure(env);
  napi_value result = object(env);
  SET("handle", external(env, region));
  SET_NUMBER("address", (uintptr_t)start);
  SET_NUMBER("localKey", region->lkey);
  SET_NUMBER("remoteKey", region->rkey);
  return result;
}

FUNCTION(deregisterMemory, 1) { return status(env, ibv_dereg_mr(POINTER(0))); }

// Each kind of work begins with its queue, an id, and the address, length and key of local memory.
#define LOCAL_MEMORY &(struct ibv_sge){.addr = INT(2), .length = INT(3), .lkey = INT(4)}

FUNCTION(postReceive, 5) {
  struct ibv_recv_wr *bad, work = {.wr_id = INT(1), .sg_list = LOCAL_MEMORY, .num_sge = 1};
  return status(env, ibv_post_srq_recv(((Device *)POINTER(0))->srq, &work, &bad));
}

FUNCTION(postSend, 7) {
  struct ibv_send_wr *bad, work = {.wr_id = INT(1), .sg_list = LOCAL_MEMORY, .opcode = IBV_WR_SEND_WITH_IMM};
  work.num_sge = work.sg_list->length > 0; // To some devices, a length of zero means 2 GiB.
  work.imm_data = htonl(INT(5));
  work.send_flags = INT(6) ? IBV_SEND_INLINE : 0;
  return status(env, ibv_post_send(POINTER(0), &work, &bad));
}

FUNCTION(postRead, 7) {
  struct ibv_send_wr *bad, work = {.wr_id = INT(1), .sg_list = LOCAL_MEMORY, .num_sge = 1, .opcode = IBV_WR_RDMA_READ};
  work.wr.rdma.remote_addr = INT(5);
  work.wr.rdma.rkey = INT(6);
  return status(env, ibv_post_send(POINTER(0), &work, &bad));
}

FUNCTION(pollCompletions, 3) {
  int most = INT(2);
  struct ibv_wc done[most];
  int count = ibv_poll_cq(((Device *)POINTER(0))->cq, most, done);
  if (count <= 0) return number(env, count);
  uint32_t(*out)[6] = (void *)range(env, arg[1], 0, count * sizeof *out);
  if (!out) return failure(env);
  for (struct ibv_wc *one = done; one < done + count; one++) {
    uint32_t fields[] = {one->wr_id, one->status, one->qp_num, one->byte_len, ntohl(one->imm_data), one->vendor_err};
    memcpy(out++, fields, sizeof fields);
  }
  return number(env, count);
}

FUNCTION(requestNotification, 1) { return status(env, ibv_req_notify_cq(((Device *)POINTER(0))->cq, 0)); }

FUNCTION(takeNotifications, 1) {
  struct ibv_cq *cq;
  void *unused;
  while (ibv_get_cq_event(((Device *)POINTER(0))->channel, &cq, &unused) == 0) ibv_ack_cq_events(cq, 1);
  return NULL;
}

FUNCTION(statusText, 1) { return text(env, ibv_wc_status_str(INT(0))); }

void export_work(napi_env env, napi_value exports) {
  EXPORT(registerMemory);
  EXPORT(deregisterMemory);
  EXPORT(postReceive);
  EXPORT(postSend);
  EXPORT(postRead);
  EXPORT(pollCompletions);
  EXPORT(requestNotification);
  EXPORT(takeNotifications);
  EXPORT(statusText);
}
