import { expect } from 'chai';
import { HelpMessages } from '../../src/hnp/help-messages.ts';
import { Process, Time } from '../sim/time.js';

function printedFor(aggregate) {
  const printed = [];
  const help = new HelpMessages(new Process(new Time()), aggregate, (text) => printed.push(text));
  for (const topic of ['no-device', 'other', 'no-device', 'no-device']) help.add(topic, `about ${topic}`);
  help.flush();
  return printed;
}

describe("libraries' messages", () => {
  it('are printed once, and then counted', () => {
    const [first, second, summary, ...rest] = printedFor(true);
    expect([first, second, rest]).to.eql(['about no-device\n', 'about other\n', []]);
    expect(summary).to.contain('"no-device" was sent 2 more times');
  });

  it("are merged out of Open MPI 4's stderr only when they differ in nothing but who wrote them", () => {
    const help = new HelpMessages(new Process(new Time()), true, () => {});
    const framed = (text) => `${'-'.repeat(74)}\n${text}\n${'-'.repeat(74)}\n`;
    const from = (rank, host, text) => String(help.filter(Buffer.from(text), { world: 0, rank }, host));
    const abort = (rank, host, code) =>
      framed(`invoked on rank ${rank} with errorcode ${code}.\n  Host: ${host}`);
    expect(from(1, 'a', abort(1, 'a', 5))).to.equal(abort(1, 'a', 5));
    expect(from(2, 'b', `before\n${abort(2, 'b', 5)}after\n`)).to.equal('before\nafter\n');
    expect(from(3, 'b', abort(3, 'b', 6))).to.equal(abort(3, 'b', 6));
    expect(from(1, 'a', abort(1, 'a', 5))).to.equal(abort(1, 'a', 5));
  });

  it('are all printed without orte_base_help_aggregate', () => {
    expect(printedFor(false)).to.have.length(4);
  });
});
