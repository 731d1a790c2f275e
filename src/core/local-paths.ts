// Tells which paths cannot be on a dead mount: those that stay on the host's own root disk or in its memory.
// Every other mount counts as one that may never answer, and is not touched to find that out.

import { lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { bytesOf, type ByteText } from './byte-text.ts';
import { obtain } from './keyed.ts';
import { nodeClock } from './node-clock.ts';

const IN_MEMORY = new Set(['tmpfs', 'devtmpfs', 'ramfs']);
/** If a root of one of these types stops answering, so does the whole host. */
const ROOT_DISKS = new Set(['ext4', 'xfs', 'btrfs', 'overlay']);
/** Less than mpirun takes to start, so a job is always judged by the mounts that were there when it was typed. */
const FRESH_MS = 20;
/** About a thousand mounts. To read more of them again and again would cost more than it saves. */
const LONGEST_TABLE_BYTES = 128 * 1024;
/** As the kernel allows. */
const MOST_LINKS = 40;

/** Where a walk has got to: a real directory, or its end. The root is the empty text. */
type Reached = { readonly directory: ByteText } | 'local' | 'foreign';

interface Mount {
  readonly device: string;
  readonly point: ByteText;
  readonly type: string;
}

function readMount(line: ByteText): Mount {
  const words = line.split(' ');
  const [, , device = '', , point = ''] = words;
  return { device, point, type: words[words.indexOf('-') + 1] ?? '' };
}

/** The mount table writes a space, for one, as \040. */
function unescapePath(path: ByteText): ByteText {
  if (!path.includes('\\')) return path;
  return path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
}

export class LocalPaths {
  /** If so, no path counts as local. */
  readonly hasTooManyMounts: boolean;
  private readonly foreignMounts = new Set<ByteText>();
  private readonly root: Reached;
  private readonly steps = new Map<ByteText, Reached>();

  /** `mountTable` is the text of /proc/self/mountinfo. */
  constructor(mountTable: ByteText) {
    this.hasTooManyMounts = mountTable.length > LONGEST_TABLE_BYTES;
    const mounts = this.hasTooManyMounts ? [] : mountTable.split('\n').map(readMount);
    const root = mounts.findLast(({ point }) => point === '/');
    const rootDisk = root && ROOT_DISKS.has(root.type) ? root.device : undefined;
    const isLocal = ({ type, device }: Mount): boolean => IN_MEMORY.has(type) || device === rootDisk;
    this.root = root && isLocal(root) ? { directory: '' } : 'foreign';
    for (const mount of mounts) if (!isLocal(mount)) this.foreignMounts.add(unescapePath(mount.point));
  }

  /** A path that leads nowhere is local too, if a local directory can say so. */
  has(path: ByteText): boolean {
    return path.startsWith('/') && this.walk(this.root, path, 0) !== 'foreign';
  }

  private walk(from: Reached, path: ByteText, links: number): Reached {
    let reached = path.startsWith('/') ? this.root : from;
    for (const name of path.split('/')) {
      if (typeof reached === 'string') break;
      const { directory } = reached;
      if (name === '..') reached = { directory: directory.slice(0, directory.lastIndexOf('/')) };
      else if (name !== '' && name !== '.') reached = this.step(directory, name, links);
    }
    return reached;
  }

  private step(directory: ByteText, name: ByteText, links: number): Reached {
    const path: ByteText = `${directory}/${name}`;
    if (this.foreignMounts.has(path) || links > MOST_LINKS) return 'foreign';
    return obtain(this.steps, path, () => {
      const stats = lstatSync(bytesOf(path), { throwIfNoEntry: false });
      if (!stats || stats.isFile()) return 'local';
      if (stats.isDirectory()) return { directory: path };
      // To open a named pipe or a device may block too.
      if (!stats.isSymbolicLink()) return 'foreign';
      return this.walk({ directory }, readlinkSync(bytesOf(path), 'latin1'), links + 1);
    });
  }
}

let latest: { readonly paths: LocalPaths; readonly readAt: number } | undefined;

export function isLocalPath(path: ByteText): boolean {
  if (latest?.paths.hasTooManyMounts) return false;
  try {
    const now = nodeClock.now();
    if (!latest || now - latest.readAt > FRESH_MS)
      latest = { paths: new LocalPaths(readFileSync('/proc/self/mountinfo', 'latin1')), readAt: now };
    return latest.paths.has(path);
  } catch {
    // Whatever is wrong with the path is for the call on it to say.
    return false;
  }
}
