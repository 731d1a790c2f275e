// Starts one task for each host, whose daemon calls mpirun.

import type { Socket } from 'node:net';
import { hostname } from 'node:os';
import { ownAddresses } from '../../core/own-addresses.ts';
import { callingScript, explainEnding } from '../bootstrap/calling-script.ts';
import { quote } from '../bootstrap/shell-text.ts';
import { channelOf, Switchboard } from '../call-back.ts';
import { openChild, type ChildCommand } from '../child.ts';
import type { Transport } from '../remote-shell.ts';
import type { LauncherSettings } from '../settings.ts';

/** The schedulers need every host to resolve the others' names, so ours comes first. */
function waysToUs(): string[] {
  return [hostname(), ...ownAddresses().filter((address) => !/^(127\.|::1$|fe80:)/.test(address))];
}

/** `shellOn` gives a command that has a shell on that host run its stdin. */
export function callingTasks(shellOn: (host: string) => ChildCommand, settings: LauncherSettings): Transport {
  const switchboard = new Switchboard();
  return {
    async open({ name }, hostTry) {
      const command = shellOn(name);
      let called!: (socket: Socket) => void;
      const call = new Promise<Socket>((resolve) => (called = resolve));
      const hangUp = (stopExpecting: () => void): void => {
        stopExpecting();
        void call.then((socket) => socket.destroy());
      };
      hostTry.hold(() => switchboard.expect(name, called), hangUp);
      const invitation = await switchboard.invitation();

      const launcher = await openChild(command, settings.trace, hostTry);
      // While its stdin is open, qrsh takes a second longer to exit.
      launcher.stdin.end(
        `${callingScript(settings, invitation, [name, ...waysToUs()].map(quote).join(' '))}\n`,
      );
      launcher.stdout.resume();
      hostTry.lastWords = () => launcher.stderr.quoted();

      const outcome = await Promise.race([call, launcher.ended]);
      if (typeof outcome === 'string')
        throw command.diagnose(explainEnding(outcome) + launcher.stderr.quoted());
      return channelOf(outcome, { ...launcher, ending: () => launcher.ended });
    },
  };
}
