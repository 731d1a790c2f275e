// The lists of hosts that a command names. Each part has a chain of them: allocation, hostfile, -H, rankfile.

import { defined } from '../../core/assert.ts';
import { readable, type ByteText } from '../../core/byte-text.ts';
import { obtain } from '../../core/keyed.ts';
import { UserError } from '../../core/user-error.ts';
import { readAllocation } from '../../rmaps/hosts/allocation.ts';
import { readHostfile } from '../../rmaps/hosts/hostfile.ts';
import { parseHostOption } from '../../rmaps/hosts/mention.ts';
import { narrow } from '../../rmaps/hosts/narrow.ts';
import type { HostList } from '../../rmaps/request.ts';
import type { Context } from './context.ts';
import { has, valuesOf, type Given } from './scan.ts';
import { variablesIn } from './variables.ts';

/** Indexes into the lists, widest first. */
export type Chain = readonly number[];

const THIS_HOST: HostList = {
  origin: "this host's CPUs",
  entries: [{ address: { name: 'localhost' } }],
  bare: 'all',
  implicit: true,
};

export const namesHosts = (options: readonly Given[]): boolean =>
  has(options, 'host', 'hosts', 'hostfile', 'f', 'machine');

function hostfileOf(options: readonly Given[]): ByteText | undefined {
  const [path, other] = new Set(valuesOf(options, 'hostfile', 'f', 'machine'));
  if (other !== undefined)
    throw new UserError(`give one hostfile, not both ${readable(defined(path))} and ${readable(other)}`);
  return path;
}

/** Intel's launcher obeys a list's counts only in a machine file, and there it ignores -ppn. */
export const hasMachineFile = ({ options, reading }: Context): boolean =>
  reading.dialect === 'intel' && options.some(({ flag }) => /^--?machine(file)?$/.test(flag));

/** To Intel's launcher each mention has a slot for each core, whatever the list says. A file's repeats are dropped. */
function withoutCounts(list: HostList): HostList {
  const entries = list.entries.filter(
    ({ address }, index) => list.insists || address.name !== list.entries[index - 1]?.address.name,
  );
  return { ...list, bare: 'all', entries: entries.map(({ address, maxSlots }) => ({ address, maxSlots })) };
}

export class HostLists {
  readonly lists: HostList[] = [];
  readonly allocation: HostList | undefined;
  private readonly known = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly isMpmd: boolean,
  ) {
    const { settings, environment, cwd } = context;
    this.allocation = readAllocation(environment, cwd, settings.get('ras'));
  }

  /** The list as the line's launcher understands it. */
  private inDialect(list: HostList): HostList {
    const { options, reading, namesWholeHosts } = this.context;
    if (reading.dialect === 'hydra' || hasMachineFile(this.context)) return { ...list, bare: 'one' };
    // Intel's launcher heeds any list's counts in an MPMD line, unless -ppn is given.
    if (reading.dialect === 'intel' && this.isMpmd && !has(options, 'ppn'))
      return { ...list, bare: list.insists ? 'all' : 'one' };
    if (reading.dialect === 'intel') return withoutCounts(list);
    const isLoneHost = list.insists && list.entries.length === 1;
    return isLoneHost && namesWholeHosts ? { ...list, bare: 'all' } : list;
  }

  /** Adds a list that chooses from the chain's last. Parts with one `key` share the list, and its slots. */
  extend(chain: Chain, key: string, read: () => HostList): Chain {
    const add = (): number => {
      const widerIndex = chain.at(-1);
      const wider = widerIndex === undefined ? undefined : this.lists[widerIndex];
      return this.lists.push(narrow(read(), wider)) - 1;
    };
    return [...chain, obtain(this.known, `${chain.join()} ${key}`, add)];
  }

  private readHostfile(path: ByteText): HostList {
    return this.inDialect(readHostfile(this.context.cwd, path));
  }

  private withDefaults(): Chain {
    const { settings, environment, reading } = this.context;
    const ofHydra = (names: string): ByteText | undefined =>
      variablesIn([[names, 0]], environment, reading)[0]?.value;
    const path = settings.bytes('orte_default_hostfile') ?? ofHydra('HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE');
    const hosts =
      settings.get('orte_default_dash_host') || readable(ofHydra('I_MPI_HYDRA_HOSTS_GROUP') ?? '');
    if (path && path !== 'none')
      return this.extend([], 'default', () => ({ ...this.readHostfile(path), implicit: true }));
    if (!hosts) return [];
    return this.extend([], 'default', () => ({
      ...this.inDialect(parseHostOption('the default hosts', hosts)),
      implicit: true,
    }));
  }

  /**
   * The chain of one part, which is empty if nobody named a host. What the part leaves unsaid comes from
   * `shared`: the first part's options, or those beside --app.
   */
  chainOf(own: readonly Given[], shared: readonly Given[], part: number, hostfile?: ByteText): Chain {
    const { allocation } = this;
    let chain = allocation ? this.extend([], 'allocation', () => allocation) : [];
    const path = hostfile ?? hostfileOf(own) ?? hostfileOf(shared);
    if (path !== undefined) chain = this.extend(chain, `file ${path}`, () => this.readHostfile(path));

    // Where there is something wider to choose from, the first part's -H chooses for that part alone.
    const isForAll = chain.length === 0 || has(shared, 'hosts', 'app');
    const from = namesHosts(own) || !isForAll ? own : shared;
    const hosts = valuesOf(from, 'host', 'hosts');
    if (hosts.length === 0) return chain.length > 0 ? chain : this.withDefaults();
    const origin = has(from, 'hosts') ? '-hosts' : '-H';
    return this.extend(chain, from === shared ? 'shared' : `part ${part}`, () =>
      this.inDialect(parseHostOption(origin, readable(hosts.join()))),
    );
  }

  orThisHost(chain: Chain): Chain {
    return chain.length > 0 ? chain : this.extend([], 'local', () => this.inDialect(THIS_HOST));
  }
}
