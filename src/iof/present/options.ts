import type { ByteText } from '../../core/byte-text.ts';
import type { StreamName } from '../../core/output.ts';
import type { Ranges } from '../../core/ranges.ts';

/** How mpirun presents what the ranks write. Paths are absolute. */
export interface PresentOptions {
  readonly tag: 'none' | 'ompi' | 'hydra';
  /** In place of `tag`, with the fields of `patterns`, and %t for the time. */
  readonly tagPattern?: ByteText;
  readonly timestamp: boolean;
  readonly json: boolean;
  readonly mergeStderr: boolean;
  /** Show a library's message once, however many ranks print it. */
  readonly mergeRepeats: boolean;
  readonly mayRestart: boolean;
  /** Show only these ranks of the first world. */
  readonly ranks?: Ranges;
  readonly files?: { readonly directory: ByteText; readonly jobId: boolean; readonly copy: boolean };
  /** In place of `files`. %r is the rank (%R padded), %h its host, and %g its world (%j from 1). */
  readonly patterns?: Partial<Record<StreamName, ByteText>> & { readonly copy: boolean };
}
