// What a daemon is given of a simulated host. simulator.test.js holds these to the interfaces that they stand for.

import assert from 'node:assert/strict';
import { SimShepherd } from './shepherd.js';

const PIECE = new Uint8Array(250_000);

const lookups = (sim, scope) => ({
  findProgram: ({ cwd, argv }, _env, _terms, done) =>
    scope.after(sim.costs.localMs(), () =>
      done({ cwd, argv, path: '/bin/rank', hints: {}, isInHome: false }),
    ),
  findWritable: (paths, done) => scope.soon(() => done(paths)),
  findChangeTimes: (paths, done) => scope.soon(() => done(paths.map(() => 0))),
  findHwlocXml: (_pids, _user, done) => scope.soon(() => done()),
  findCoreDump: (_crash, done) => scope.soon(() => done()),
  stuckOn: () => undefined,
});

export const hostServices = (sim, host) => ({
  facts: {
    pid: 1,
    processes: { daemon: [sim.allHosts?.indexOf(host), ''], front: [0, ''] },
    hostname: host.name,
    arch: 'x64',
    machineId: host.name,
    networkId: host.name,
    interfaces: [],
    topology: sim.topology,
    hasFabricDevices: false,
  },
  environment: {},
  limits: {},
  ownAddresses: () => [],
  findDevices: () => ({ gpus: [], adapters: [], variables: {} }),
  openLookups: (scope) => lookups(sim, scope),
  /** An item's path is the number of its pieces. */
  openPreload([{ name, path }], scope) {
    const pieces = Array.from({ length: Number(path) }, (_, position) => ({
      name,
      kind: 'file',
      position,
      bytes: PIECE,
    }));
    return (done) => scope.after(sim.costs.localMs(), () => done(pieces.shift() ?? 'end'));
  },
  openShepherd(marker, _scope, processes, channels) {
    const shepherd = new SimShepherd(sim, host, marker, processes, channels);
    host.shepherds.push(shepherd);
    return shepherd;
  },
  endPredecessor({ processes }, done) {
    sim.end(sim.allHosts[processes.daemon[0]], true);
    // Its shepherds take a millisecond to clean up.
    host.process.after(2, done);
  },
  findFreePort: (done) => host.process.after(sim.costs.localMs(), () => done(29500)),
});

/** Simulated ranks speak no protocol: they call the runtime themselves. */
export function pmiServer(host, runtime) {
  const shepherd = host.shepherds.find(({ tmpDir }) => tmpDir === runtime.tmpDir);
  shepherd.runtime = runtime;
  return {
    addWorld() {},
    procEnded() {},
    procsLost: (procs) => shepherd.toldOfLoss(procs),
    environment: () => ({ shared: {}, of: () => ({}) }),
    connect: () => assert.fail('a simulated rank connected to the PMI server'),
    serve: (request, reply) => reply(Buffer.from(`${runtime.vpid} ${request[0]}`)),
  };
}
