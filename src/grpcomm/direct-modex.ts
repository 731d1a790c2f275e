// Fetches a missing key from the daemon that owns it.

import type { JobId, Vpid } from '../core/ids.ts';
import type { PmiServer } from '../core/pmi-runtime.ts';
import type { Trace } from '../core/trace.ts';
import { PendingReplies } from '../routed/pending-replies.ts';
import type { Router } from '../routed/router.ts';
import type { Of } from '../wire/messages.ts';

export class DirectModex {
  private readonly replies = new PendingReplies<Uint8Array>();

  constructor(
    private readonly job: JobId,
    private readonly router: Router,
    private readonly trace: Trace,
  ) {}

  fetch(owner: Vpid, request: Uint8Array, done: (reply: Uint8Array) => void): void {
    const { job, router } = this;
    this.trace.grpcomm?.(5, `direct modex: asking daemon ${owner}`);
    router.send(owner, { type: 'fetch', job, id: this.replies.expect(done), vpid: router.vpid, request });
  }

  serve({ job, id, vpid, request }: Of<'fetch'>, server: PmiServer): void {
    server.serve(request, (reply) => this.router.send(vpid, { type: 'fetched', job, id, reply }));
  }

  answer({ id, reply }: Of<'fetched'>): void {
    this.replies.answer(id, reply);
  }
}
