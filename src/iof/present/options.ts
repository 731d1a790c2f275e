import type { ByteText } from '../../core/byte-text.ts';
import type { OutputOptions, StreamName } from '../../core/output.ts';

/** Paths here, and `files.directory`, are absolute ByteText. */
export interface PresentOptions extends OutputOptions {
  /** In place of `files`. %r is the rank (%R padded), %h its host, and %g its world (%j from 1). */
  readonly patterns?: Partial<Record<StreamName, ByteText>> & { readonly copy: boolean };
}
