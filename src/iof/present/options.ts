import type { ByteText } from '../../core/byte-text.ts';
import type { OutputOptions, StreamName } from '../../core/output.ts';

/** Paths here, and `files.directory`, are absolute ByteText. */
export interface PresentOptions extends OutputOptions {
  /** Files in which %r is the rank, %h its host and %g its world. They take the place of `files`. */
  readonly patterns?: Partial<Record<StreamName, ByteText>> & { readonly copy: boolean };
}
