// An emulated guest with two Soft-RoCE devices (see ./softroce) that stays up and runs one command after another.

import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { createInterface } from 'node:readline';
import { quote } from 'shell-quote';
import { ROOT, start } from '../../support/run.js';

const LIFETIME_S = 1800;
/** Reads a command from the control port, and answers with its status and output. It ends when we hang up. */
const AGENT = `exec 3<>/dev/vport*p3; echo ready >&3
while read -r line <&3; do
  eval "$line" >/run/out 2>/run/err 3>&-
  echo "$? $(base64 -w0 /run/out) $(base64 -w0 /run/err)" >&3
done`;

export class Guest {
  /** `qemu` is more arguments for QEMU. */
  static async boot({ qemu = '', cpus = 2, memory = 2048 } = {}) {
    const guest = new Guest();
    const directory = mkdtempSync(`${tmpdir()}/orte-ts-guest-`);
    const server = createServer().listen(`${directory}/control`);
    const control = `-chardev socket,id=control,path=${directory}/control -device virtserialport,chardev=control,nr=3`;
    // Only what a program needs: variables such as NODE_EXTRA_CA_CERTS cost seconds under emulation.
    const command = [
      'env',
      '-i',
      `PATH=${process.env.PATH}:/usr/sbin:/sbin`,
      'HOME=/root',
      'bash',
      '-c',
      AGENT,
    ];
    guest.machine = start([`${ROOT}/test/rank/support/softroce`, ...command], {
      cwd: ROOT,
      timeout: 0,
      env: {
        SOFTROCE_QEMU: `${control} ${qemu}`,
        SOFTROCE_TIMEOUT: LIFETIME_S,
        SOFTROCE_CPUS: cpus,
        SOFTROCE_MEM: memory,
      },
    });
    try {
      [guest.socket] = await guest.#whileUp(once(server, 'connection'));
    } finally {
      server.close();
      rmSync(directory, { recursive: true });
    }
    guest.answers = createInterface({ input: guest.socket.on('error', () => {}) })[Symbol.asyncIterator]();
    await guest.#nextAnswer();
    return guest;
  }

  /** Gives `{ status, stdout, stderr }`. After `seconds` the command is killed. */
  async run(argv, { env = {}, seconds = 240 } = {}) {
    const settings = Object.entries(env).map((entry) => entry.join('='));
    this.socket.write(`${quote(['timeout', '-k', '5', String(seconds), 'env', ...settings, ...argv])}\n`);
    const [status, ...output] = (await this.#nextAnswer()).split(' ');
    const [stdout, stderr] = output.map((text) => Buffer.from(text, 'base64').toString());
    return { status: Number(status), stdout, stderr };
  }

  /** Runs one line of shell that must succeed, and gives its output. */
  async shell(line) {
    const { status, stdout, stderr } = await this.run(['sh', '-ec', line]);
    if (status !== 0) throw new Error(`in the guest, ${line}: ${stderr}`);
    return stdout;
  }

  async stop() {
    this.socket.destroy();
    this.machine.child.kill();
    await this.machine.done;
  }

  async #nextAnswer() {
    const { value, done } = await this.#whileUp(this.answers.next());
    return done ? this.#whileUp(new Promise(() => {})) : value;
  }

  #whileUp(promise) {
    const stopped = async () =>
      Promise.reject(new Error(`the guest stopped: ${(await this.machine.done).stderr}`));
    return Promise.race([promise, stopped()]);
  }
}
