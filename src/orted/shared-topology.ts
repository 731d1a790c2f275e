// Gives ranks their host's topology, so that each need not scan the machine. A rank that gets none finds its own.

import { bytesOf, type ByteText } from '../core/byte-text.ts';
import { obtain } from '../core/keyed.ts';
import { Latch } from '../core/latch.ts';
import type { HwlocUser } from '../core/pmi-runtime.ts';
import type { Lookups, NodeRank, Session, Shepherd } from '../odls/host-services.ts';

export class SharedTopology {
  private readonly files = new Map<ByteText, Latch<{ readonly path?: ByteText }>>();

  constructor(
    private readonly lookups: Lookups,
    private readonly shepherd: Shepherd,
    private readonly session: Session,
  ) {}

  /** Open MPI is given the XML, and MPICH the path of a file that holds it. */
  share(nodeRank: NodeRank, user: HwlocUser, done: (value?: ByteText) => void): void {
    this.lookups.findHwlocXml(this.shepherd.pidsOf(nodeRank), user, (xml) => {
      if (xml === undefined || user === 'openmpi') return done(xml);
      obtain(this.files, xml, () => this.store(xml)).when(({ path }) => done(path));
    });
  }

  private store(xml: ByteText): Latch<{ readonly path?: ByteText }> {
    const stored = new Latch<{ readonly path?: ByteText }>();
    const name = `topology.${this.files.size}.xml`;
    this.shepherd.store({ name, kind: 'file', position: 0, bytes: bytesOf(xml) }, (error) =>
      stored.set(error ? {} : { path: `${this.session.tmpDir}/${name}` }),
    );
    return stored;
  }
}
