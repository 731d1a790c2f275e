// Preloaded into ranks: faults that Soft-RoCE cannot be made to have, injected between us and rdma-core.
//
//   FAULT_ADDRESS, FAULT_ROUTE, FAULT_UNREACHABLE, FAULT_CREATE_QP   fail that step this many times
//   FAULT_POLL=DEVICE       ibv_poll_cq returns -2 on that device
//   FAULT_PKEY=1            the P_Key table is 0xffff, 0, 0x8001, and the index that is used is printed
//   FAULT_RKEY=1            reads carry a wrong key, which the real responder refuses
//   FAULT_SHORT_RECEIVE=1   receives are posted with 16 bytes, which the real responder overruns
//   FAULT_NO_SRQ=DEVICE     that device says that it has no shared receive queues
//   FAULT_SHOW_PATH=1       the service level and the traffic class of each path are printed
//   FAULT_RANK=N            only in that rank
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(name, version) ((__typeof__(&name))dlvsym(RTLD_NEXT, #name, version))

static const char *setting(const char *name) {
  const char *only = getenv("FAULT_RANK"), *rank = getenv("OMPI_COMM_WORLD_RANK");
  return only && rank && strcmp(only, rank) != 0 ? NULL : getenv(name);
}

static int strikes(const char *name, int *so_far) { return setting(name) && (*so_far)++ < atoi(setting(name)); }

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event) {
  static struct {
    const char *name;
    enum rdma_cm_event_type good, bad;
    int so_far;
  } swaps[] = {
      {"FAULT_ADDRESS", RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ADDR_ERROR, 0},
      {"FAULT_ROUTE", RDMA_CM_EVENT_ROUTE_RESOLVED, RDMA_CM_EVENT_ROUTE_ERROR, 0},
      {"FAULT_UNREACHABLE", RDMA_CM_EVENT_CONNECT_RESPONSE, RDMA_CM_EVENT_UNREACHABLE, 0},
  };
  int result = REAL(rdma_get_cm_event, "RDMACM_1.0")(channel, event);
  for (int index = 0; result == 0 && index < 3; index++)
    if ((*event)->event == swaps[index].good && strikes(swaps[index].name, &swaps[index].so_far)) {
      (*event)->event = swaps[index].bad;
      (*event)->status = -ETIMEDOUT;
    }
  return result;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr) {
  static int so_far;
  if (!strikes("FAULT_CREATE_QP", &so_far)) return REAL(ibv_create_qp, "IBVERBS_1.1")(pd, attr);
  errno = ENOMEM;
  return NULL;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey) {
  if (index == 0) return REAL(ibv_query_pkey, "IBVERBS_1.1")(context, port, index, pkey);
  *pkey = htons(index == 2 ? 0x8001 : 0);
  return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask) {
  if (setting("FAULT_PKEY") && (mask & IBV_QP_PKEY_INDEX)) fprintf(stderr, "used P_Key index %d\n", attr->pkey_index);
  if (setting("FAULT_SHOW_PATH") && (mask & IBV_QP_AV))
    fprintf(stderr, "level %d, class %d\n", attr->ah_attr.sl, attr->ah_attr.grh.traffic_class);
  return REAL(ibv_modify_qp, "IBVERBS_1.1")(qp, attr, mask);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
  int result = REAL(ibv_query_device, "IBVERBS_1.1")(context, attr);
  if (setting("FAULT_NO_SRQ") && strcmp(setting("FAULT_NO_SRQ"), context->device->name) == 0) attr->max_srq = 0;
  return result;
}

// The rest are not symbols, but entries in a device's table.
static struct verbs_context real;

static int failing_poll(struct ibv_cq *cq, int most, struct ibv_wc *done) {
  (void)cq, (void)most, (void)done;
  return -2;
}

static int longer_pkey_table(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr, size_t size) {
  int result = real.query_port(context, port, attr, size);
  attr->pkey_tbl_len = 3;
  return result;
}

static int post_with_wrong_key(struct ibv_qp *qp, struct ibv_send_wr *work, struct ibv_send_wr **bad) {
  if (work->opcode == IBV_WR_RDMA_READ) work->wr.rdma.rkey ^= 1;
  return real.context.ops.post_send(qp, work, bad);
}

static int post_short_receive(struct ibv_srq *srq, struct ibv_recv_wr *work, struct ibv_recv_wr **bad) {
  work->sg_list->length = 16;
  return real.context.ops.post_srq_recv(srq, work, bad);
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
  struct ibv_context *context = REAL(ibv_open_device, "IBVERBS_1.1")(device);
  if (!context) return NULL;
  real = *verbs_get_ctx(context);
  if (setting("FAULT_POLL") && strcmp(setting("FAULT_POLL"), device->name) == 0) context->ops.poll_cq = failing_poll;
  if (setting("FAULT_PKEY")) verbs_get_ctx(context)->query_port = longer_pkey_table;
  if (setting("FAULT_RKEY")) context->ops.post_send = post_with_wrong_key;
  if (setting("FAULT_SHORT_RECEIVE")) context->ops.post_srq_recv = post_short_receive;
  return context;
}
