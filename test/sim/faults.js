// The faults that a seed chooses from. Each may change the plan, and returns:
// - `strike(sim)`, if it comes at a random step;
// - `cause` and `status`, if it ends a job. A fault of ranks or of mpirun concerns the first job only.

const rankFault = (step, kind, status) => (plan, random) => {
  const [job] = plan.jobs;
  const rank = random.below(job.size);
  const script = job.scripts[rank];
  const before = script.slice(0, 1 + random.below(script.length - 2));
  job.faultyScripts.set(rank, [...before, ['write', 'stderr', 40], step]);
  return { cause: { kind, proc: rank }, status, isRestartable: true, isSurvivable: kind !== 'abort' };
};

const anyDaemon = (sim) => sim.random.pick(sim.allHosts.filter((host) => host.link && host.process.alive));

const loseHost = (harm) => () => ({
  status: 255,
  losesHost: true,
  strike(sim) {
    this.victim = anyDaemon(sim);
    if (!this.victim) return;
    harm(sim, this.victim);
    sim.unreachableUntil.set(this.victim.name, sim.time.now + sim.random.pick([0, 0, 50_000, Infinity]));
  },
});

/** Changes a DVM's hosts, if it is serving by then. */
function changeMembers(sim, change) {
  sim.head.process.run(() => {
    if (sim.isDvm && sim.hnp.daemons.isReady && !sim.isOver) change(sim.hnp);
  });
}

export const SCRIPTED_FAULTS = {
  none: () => ({}),
  'a rank exits 3': rankFault(['exit', 3], 'exit', 3),
  'a rank crashes': rankFault(['die', 11], 'signal', 139),
  'a rank aborts': rankFault(['abort', 42], 'abort', 42),
  'a rank does not finalize': rankFault(['exit', 0], 'unfinalized', 1),
  'a rank never initializes'({ jobs: [job] }, random) {
    if (job.size === 1) return {};
    const rank = random.below(job.size);
    job.faultyScripts.set(rank, [
      ['sleep', random.pick([0, 2000])],
      ['exit', 0],
    ]);
    return { cause: { kind: 'exited-without-sync', proc: rank }, status: 1, isRestartable: true };
  },
  'a rank hangs until the time limit'({ jobs: [job] }, random) {
    job.faultyScripts.set(random.below(job.size), [['initialized'], ['hang']]);
    job.timeoutSeconds = 20;
    return { cause: { kind: 'timeout' }, status: 110, delay: 20_000 };
  },
  'a rank hangs until the job counts as stalled'({ jobs: [job] }, random) {
    job.faultyScripts.set(random.below(job.size), [['initialized'], ['hang']]);
    job.stallSeconds = 40;
    return { cause: { kind: 'stalled' }, status: 110, delay: 45_000, isRestartable: true };
  },
  'a host refuses everyone'(plan, random) {
    const name = random.pick(plan.names.filter((other) => other !== 'head'));
    plan.refuses = (_, to) => to === name;
    return name ? { cause: { kind: 'launch' }, status: 255 } : {};
  },
  'Ctrl-C right behind the launch'(plan) {
    const cause = { kind: 'interrupted', signal: 'SIGINT' };
    plan.onUpdate = (client, { type }) => {
      if (client.index === 0 && type === 'world')
        client.sim.head.process.soon(() => client.command({ type: 'interrupt', cause }));
    };
    return { cause, status: 130 };
  },
  'only mpirun has keys'(plan) {
    plan.refuses = (from) => from !== 'head';
    return {};
  },
};

export const TIMED_FAULTS = {
  'Ctrl-C': (_, random) => ({
    cause: { kind: 'interrupted' },
    status: 130,
    strike(sim) {
      sim.command({ type: 'interrupt', cause: { kind: 'interrupted', signal: 'SIGINT' } });
      if (random.chance(0.3))
        sim.time.at(sim.time.now + random.below(20), () => sim.command({ type: 'kill' }));
    },
  }),
  'Ctrl-Z and fg': (_, random) => ({
    delay: 100_000,
    strike(sim) {
      sim.command({ type: 'relay', signal: 'SIGSTOP' });
      sim.time.at(sim.time.now + random.pick([1, 100_000]), () =>
        sim.command({ type: 'relay', signal: 'SIGCONT' }),
      );
    },
  }),
  'a daemon is killed': loseHost((sim, host) => sim.end(host, true)),
  'a daemon with no job left is killed': () => ({
    status: 255,
    losesHost: true,
    strike(sim) {
      const { onMessage } = sim;
      sim.onMessage = (host, message) => {
        onMessage?.(host, message);
        if (this.victim || host !== sim.head || message.type !== 'job_clean') return;
        this.victim = sim.allHosts.find(({ daemon }) => daemon.router.vpid === message.vpid);
        sim.time.at(sim.time.now, () => sim.end(this.victim, true));
      };
    },
  }),
  'a cable is pulled': loseHost((_, { link }) => {
    link.up.silentUntil = Infinity;
    link.down.silentUntil = Infinity;
  }),
  'a link is reset at one end, and the daemon is not told': loseHost((_, { link }) => {
    link.up.silentUntil = Infinity;
    link.down.silentUntil = Infinity;
    link.parentEnd.process.run(() => link.parentEnd.ended('the connection was reset'));
  }),
  'a link falls silent one way': loseHost((sim, { link }) => {
    sim.random.pick([link.up, link.down]).silentUntil = Infinity;
  }),
  'mpirun is killed': () => ({ strike: (sim) => sim.end(sim.head, true) }),
  'the network stalls': () => ({
    delay: 20_000,
    mayLeaveUnconfirmed: true,
    strike(sim) {
      const link = anyDaemon(sim)?.link;
      // Stalls that follow each other could add up to a loss.
      if (!link || link.up.silentUntil || link.down.silentUntil) return;
      link.up.silentUntil = sim.time.now + sim.random.below(20_000);
      link.down.silentUntil = link.up.silentUntil;
    },
  }),
  'a process is stopped for minutes': () => ({
    delay: 600_000,
    mayLeaveUnconfirmed: true,
    strike(sim) {
      // A daemon that never checks in is a failed launch, however alive.
      const checkedIn = sim.hnp.daemons.up().map(({ name }) => sim.hosts.get(name));
      const host = sim.random.pick(checkedIn);
      if (!host) return;
      host.wasStopped = true;
      host.process.stopFor(sim.random.below(600_000));
    },
  }),
  'a host is removed and added again': (_, random) => ({
    takesSlots: true,
    strike: (sim) =>
      changeMembers(sim, (hnp) => {
        const record = random.pick(hnp.hostChanges.members());
        const entries = record.addresses.map((address) => ({ address }));
        hnp.hostChanges.remove([record]);
        sim.time.at(sim.time.now + random.below(2000), () =>
          changeMembers(sim, () => hnp.addHosts(entries, () => {})),
        );
      }),
  }),
  'a host is added'(plan) {
    if (plan.isDvm) plan.laterNames = ['late'];
    return {
      strike: (sim) => changeMembers(sim, (hnp) => hnp.addHosts([{ address: { name: 'late' } }], () => {})),
    };
  },
};
