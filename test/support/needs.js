// What the tests need from the machine: installed where we have the rights, skipped by name where not.

import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const isRoot = process.getuid() === 0;

/** Debian's packages, by what they are for. */
export const PACKAGES = {
  cluster: ['openssh-server', 'openssh-client', 'iproute2', 'util-linux', 'procps', 'nftables'],
  openmpi: ['openmpi-bin', 'libopenmpi-dev'],
  mpich: ['mpich', 'libmpich-dev'],
  applications: ['hpcc', 'python3-mpi4py'],
  pmi2: ['libpmi2-0-dev'],
  shells: ['dash', 'tcsh', 'zsh', 'fish'],
  slurm: ['slurmctld', 'slurmd', 'slurm-client', 'munge'],
  gridengine: ['gridengine-master', 'gridengine-exec', 'gridengine-client'],
  tcpdump: ['tcpdump'],
  /** No package of Debian's: it needs micromamba. */
  conda: [],
  gdb: ['gdb'],
  strace: ['strace'],
  sanitizer: ['libasan8', 'libubsan1'],
  terminal: ['tmux'],
  man: ['man-db'],
  verbs: ['libibverbs-dev', 'librdmacm-dev', 'ibverbs-providers', 'ibverbs-utils'],
  guest: [
    'openssh-server',
    'openssh-client',
    'qemu-system-x86',
    'busybox-static',
    'cpio',
    'xz-utils',
    'kmod',
    'iproute2',
  ],
};

/** A guest sees this machine's files as the user who started it, and logs in as root. */
const FOR_ROOT = ['cluster', 'guest'];

function missingOf(packages) {
  if (packages.length === 0) return [];
  const query = spawnSync('dpkg-query', ['-W', '-f=${Package} ${db:Status-Status}\n', ...packages]);
  const present = String(query.stdout ?? '').split('\n');
  return packages.filter((name) => !present.includes(`${name} installed`));
}

/** Installs what is missing, if we are root on a Debian system. No service is started or enabled. */
export function install(packages) {
  const missing = missingOf([...new Set(packages)]);
  if (missing.length === 0 || !isRoot || spawnSync('apt-get', ['--version']).error) return;
  console.error(`installing ${missing.join(' ')}`);
  // A private mount namespace hides the init system's hooks from this one installation only.
  const script = `
    for hook in invoke-rc.d update-rc.d deb-systemd-invoke deb-systemd-helper; do
      if path=$(command -v $hook); then mount --bind "$0" "$path"; fi
    done
    apt-get -qq update && exec apt-get -qq -y -o DPkg::Lock::Timeout=300 --no-install-recommends install "$@"`;
  const scratch = mkdtempSync(join(tmpdir(), 'orte-ts-install-'));
  try {
    const doNothing = join(scratch, 'do-nothing');
    writeFileSync(doNothing, '#!/bin/sh\n', { mode: 0o755 });
    if (!canIsolate()) return;
    execFileSync('unshare', ['--mount', 'sh', '-ec', script, doNothing, ...missing], {
      env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
      stdio: ['ignore', 'ignore', 'inherit'],
    });
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

export const hasMicromamba = () => !spawnSync('micromamba', ['--version']).error;

function canIsolate() {
  return isRoot && spawnSync('unshare', ['--mount', '--net', 'true']).status === 0;
}

/** Call in a `describe`: skips it unless these groups of PACKAGES are installed. Some need root too. */
export function needs(...groups) {
  before(function () {
    const missing = missingOf(groups.flatMap((group) => PACKAGES[group]));
    let remedy;
    if (groups.some((group) => FOR_ROOT.includes(group)) && !canIsolate()) remedy = 'sudo npm test';
    else if (groups.includes('conda') && !hasMicromamba()) remedy = 'put micromamba on PATH';
    else if (missing.length > 0) remedy = `sudo apt-get install --no-install-recommends ${missing.join(' ')}`;
    else return;
    const line = `${this.test.parent.fullTitle()}; to run it: ${remedy}`;
    if (process.env.CI) throw new Error(`nothing may be skipped under CI: ${line}`);
    if (process.env.ORTE_TEST_SKIPS) appendFileSync(process.env.ORTE_TEST_SKIPS, `${line}\n`);
    this.skip();
  });
}
