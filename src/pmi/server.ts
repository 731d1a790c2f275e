// The PMI servers of one job on one daemon: PMIx, PMI-1 and PMI-2 on one store.

import type { PmiRuntime, PmiServer } from '../core/pmi-runtime.ts';
import { valuesOf } from '../core/ranges.ts';
import { Connection, type Protocol } from './connection.ts';
import { wireUpEnvironment } from './environment.ts';
import { PmiJob } from './job.ts';
import { pmi1Greeting, pmi1Protocol } from './pmi1/protocol.ts';
import { announceDeaths } from './pmix/events.ts';
import { pmixHandshake } from './pmix/handshake.ts';
import { kvsKey } from './store.ts';

const LINE_START = 'cmd=';

/** On the port, the first bytes tell a PMI-1 line from a PMIx header. */
function eitherProtocol(connection: Connection): Protocol {
  return {
    name: 'PMI',
    measure(input) {
      if (input.length < LINE_START.length) return LINE_START.length;
      connection.protocol = (input.startsWith(LINE_START) ? pmi1Greeting : pmixHandshake)(connection);
      return connection.protocol.measure(input);
    },
    handle: (message) => connection.protocol.handle(message),
  };
}

export function createPmiServer(runtime: PmiRuntime): PmiServer {
  const job = new PmiJob(runtime);
  return {
    addWorld: (world) => job.addWorld(world),
    environment(world, given) {
      // Open MPI reads this request from its variable, and MPICH from a key.
      const kinds = given.OMPI_MCA_mpi_memory_alloc_kinds;
      if (kinds) job.store.set(kvsKey(world, 'PMI_mpi_memory_alloc_kinds'), kinds);
      return wireUpEnvironment(job, world, given);
    },
    connect: (socket, proc) =>
      new Connection(job, socket, (connection) =>
        proc === undefined ? eitherProtocol(connection) : pmi1Protocol(connection.identify(proc)),
      ),
    serve: (request, reply) => job.store.serve(request, reply),
    procEnded: (proc) => job.store.procEnded(proc),
    procsLost(procs) {
      for (const proc of valuesOf(procs)) job.store.procEnded(proc);
      announceDeaths(job, procs);
    },
  };
}
