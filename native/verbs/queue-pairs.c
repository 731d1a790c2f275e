// Reliable queue pairs, and their way from RESET to ready-to-send.
#include "verbs.h"

FUNCTION(createQueuePair, 3) {
  Device *device = POINTER(0);
  struct ibv_qp_init_attr attr = {
      .qp_type = IBV_QPT_RC,
      .send_cq = device->cq,
      .recv_cq = device->cq,
      .srq = device->srq,
      .sq_sig_all = 1,
      .cap = {.max_send_wr = INT(1), .max_send_sge = 1, .max_inline_data = INT(2)},
  };
  struct ibv_qp *qp = ibv_create_qp(device->pd, &attr);
  if (!qp) return failure(env);
  napi_value result = object(env);
  SET("handle", external(env, qp));
  SET_NUMBER("number", qp->qp_num);
  SET_NUMBER("inlineLimit", attr.cap.max_inline_data);
  return result;
}

FUNCTION(destroyQueuePair, 1) { return status(env, ibv_destroy_qp(POINTER(0))); }

int move_queue_pair(napi_env env, struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, napi_value settings) {
  enum ibv_mtu mtu = FIELD(settings, "mtu");
  if (!attr->path_mtu || attr->path_mtu > mtu) attr->path_mtu = mtu;
  attr->qp_access_flags = IBV_ACCESS_REMOTE_READ;
  attr->max_rd_atomic = attr->max_dest_rd_atomic = FIELD(settings, "reads");
  attr->timeout = FIELD(settings, "ackTimeout");
  attr->retry_cnt = FIELD(settings, "retryCount");
  attr->rnr_retry = FIELD(settings, "rnrRetryCount");
  attr->min_rnr_timer = FIELD(settings, "rnrTimer");
  int level = FIELD(settings, "serviceLevel"), class = FIELD(settings, "trafficClass");
  if (level >= 0) attr->ah_attr.sl = level;
  if (class >= 0) attr->ah_attr.grh.traffic_class = class;
  return ibv_modify_qp(qp, attr, mask);
}

/** Without the connection manager. It may be called again after a failure. */
FUNCTION(connectQueuePair, 3) {
  static const struct {
    enum ibv_qp_state state;
    int mask;
  } steps[] = {
      {IBV_QPS_RESET, 0},
      {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
      {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                        IBV_QP_MIN_RNR_TIMER},
      {IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC},
  };
  struct ibv_qp *qp = POINTER(0);
  napi_value path = arg[1];
  struct ibv_qp_attr attr = {
      .port_num = FIELD(path, "port"),
      .pkey_index = FIELD(path, "pkeyIndex"),
      .sq_psn = FIELD(path, "psn"),
      .rq_psn = FIELD(path, "remotePsn"),
      .dest_qp_num = FIELD(path, "remoteNumber"),
      .ah_attr = {.port_num = FIELD(path, "port"),
                  .dlid = FIELD(path, "remoteLid"),
                  .is_global = FIELD(path, "needsGrh"),
                  .grh = {.sgid_index = FIELD(path, "gidIndex"), .hop_limit = FIELD(path, "hopLimit")}},
  };
  char *gid = range(env, property(env, path, "remoteGid"), 0, sizeof attr.ah_attr.grh.dgid);
  if (!gid) return failure(env);
  memcpy(&attr.ah_attr.grh.dgid, gid, sizeof attr.ah_attr.grh.dgid);
  int code = 0;
  for (size_t step = qp->state == IBV_QPS_RESET; !code && step < sizeof steps / sizeof *steps; step++) {
    attr.qp_state = steps[step].state;
    code = move_queue_pair(env, qp, &attr, IBV_QP_STATE | steps[step].mask, arg[2]);
  }
  return status(env, code);
}

void export_queue_pairs(napi_env env, napi_value exports) {
  EXPORT(createQueuePair);
  EXPORT(destroyQueuePair);
  EXPORT(connectQueuePair);
}
