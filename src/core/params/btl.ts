// Parameters of the transports that TypeScript ranks use. Where Open MPI has the same setting the name is
// the same, and since C ranks read these too, lists stay text here and are checked by the rank.

import { flag, integer, seconds, text, type ParamValues } from './param.ts';

export const BTL_PARAMS = {
  btl: text(
    '',
    'The transports that ranks may use, from openib, sm, tcp and self; ^a,b means all but those.',
  ),
  btl_base_verbose: integer(0, 'Trace transports: 1 which was chosen and why, 5 each connection and retry.'),
  btl_base_connect_timeout: seconds(10, "How long one try at a connection waits for the peer's host."),
  btl_base_connect_retries: integer(5, 'How often a failed connection is tried again.', 0, 1000),
  btl_base_finalize_timeout: seconds(10, 'How long finalize outlasts a broken link or a silent launcher.'),
  btl_sm_single_copy: flag(true, "Read large messages straight from the sender's memory, where allowed."),
  btl_tcp_if_include: text('', 'The only interfaces that TCP may use, by name or as subnets (10.1.0.0/16).'),
  btl_tcp_if_exclude: text('', 'Interfaces that TCP must not use, by name or as subnets.'),
  btl_tcp_retry_count: integer(7, 'Unanswered retransmissions after which a TCP link is broken.', 1, 15),
  btl_openib_if_include: text('', 'The only RDMA devices or ports to use, such as mlx5_0,mlx5_1:2.'),
  btl_openib_if_exclude: text('', 'RDMA devices or ports not to use.'),
  btl_openib_cpc_include: text('', 'The ways to connect queue pairs, from rdmacm and oob.'),
  btl_openib_cpc_exclude: text('', 'Ways not to connect queue pairs.'),
  btl_openib_gid_index: integer(-1, 'The GID to use on each port; -1 picks a routable RoCE v2 one.', -1, 255),
  btl_openib_pkey: integer(
    0,
    "The partition's P_Key; 0 takes the first of which the port is a full member.",
    0,
    0xffff,
  ),
  btl_openib_ib_service_level: integer(
    -1,
    "The service level, or RoCE's priority; -1 takes the path's own.",
    -1,
    15,
  ),
  btl_openib_traffic_class: integer(
    -1,
    "The traffic class, which is 4 times the DSCP; -1 takes the path's own.",
    -1,
    255,
  ),
  btl_openib_ib_timeout: integer(18, 'Wait 4.096 microseconds times 2 to this power for an ack.', 1, 31),
  btl_openib_ib_retry_count: integer(6, 'How often an unacknowledged packet is sent again.', 0, 7),
  btl_openib_connect_rdmacm_resolve_timeout: integer(2000, 'Milliseconds to resolve an address or route.', 1),
  btl_openib_max_connecting: integer(8, 'The most rdmacm connections that a rank sets up at a time.', 1),
};

export type BtlParams = ParamValues<typeof BTL_PARAMS>;
