// What one client may ask a daemon to hold. Real libraries stay orders of magnitude below these.

/** A PMI-1 line or spawn request. The longest is a barrier that lists its ranks. */
export const MAX_LINE_BYTES = 1 << 20;
/** A PMIx message. The longest is a fence that lists its processes. */
export const MAX_FRAME_BYTES = 16 << 20;
/** All that one process has put. */
export const MAX_STORED_BYTES = 16 << 20;
/** Requests of one connection that wait for an answer. */
export const MAX_PENDING_REQUESTS = 10_000;
/** The keys of one PMIx query. Each answer may be far longer than its key. */
export const MAX_QUERY_KEYS = 100;

/** A client broke the protocol or a limit. The message is a noun phrase: what it sent. */
export class ProtocolError extends Error {}

/** A client's text as it may appear in a message of ours: short, and free of control characters. */
export function excerpt(text: string): string {
  return `"${text.slice(0, 60).replace(/[^ -~]/g, '?')}${text.length > 60 ? '...' : ''}"`;
}
