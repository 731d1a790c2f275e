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

  it('are all printed without orte_base_help_aggregate', () => {
    expect(printedFor(false)).to.have.length(4);
  });
});
