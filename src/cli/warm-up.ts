// Calls the parts of Node that a launch uses, so that a snapshot holds them compiled. Compiling them on
// first use is a fifth of a launch. It must leave no handle open and no state behind.

import { spawn } from 'child_process';
import { once } from 'events';
import * as fs from 'fs';
import { connect } from 'net';
import { hostname, tmpdir } from 'os';
import { promisify } from 'util';

const nothing = (): void => {};

async function useFiles(): Promise<void> {
  const folder = fs.mkdtempSync(`${tmpdir()}/orte-ts-warm-up-`);
  const file = `${folder}/file`;
  fs.mkdirSync(Buffer.from(`${folder}/folder`), 0o700);
  fs.chmodSync(`${folder}/folder`, 0o700);
  fs.writeFileSync(file, 'x');
  fs.statfsSync(folder);
  fs.accessSync(fs.realpathSync.native(folder));
  fs.statSync(folder).isFIFO();
  for (const path of [file, `${file}s`]) {
    fs.existsSync(path);
    await promisify(fs.stat)(Buffer.from(path)).then((stats) => stats.isFile(), nothing);
  }
  fs.lstatSync(folder, { bigint: true }).isDirectory();
  await promisify(fs.access)(folder, fs.constants.X_OK);
  fs.readlinkSync('/proc/self/cwd');
  fs.readFileSync('/proc/self/stat', 'latin1');
  fs.readFileSync(file, 'utf8');
  fs.readdirSync(folder, 'latin1');
  fs.closeSync(fs.openSync(file, 'r'));
  const fd = await promisify(fs.open)(file, 'r+');
  await promisify(fs.read)(fd, Buffer.alloc(1), 0, 1, 0);
  await promisify(fs.writev)(fd, [Buffer.alloc(1)]);
  fs.fstatSync(fd).isSocket();
  fs.readSync(fd, Buffer.alloc(1));
  fs.writeSync(fd, 'x');
  fs.writeSync(fd, Buffer.alloc(1));
  await promisify(fs.close)(fd);
  fs.rmSync(folder, { recursive: true });
}

function useBuffers(): void {
  const bytes = Buffer.allocUnsafeSlow(8).fill(0);
  bytes.readUInt16LE(0);
  bytes.readUIntLE(0, 6);
  const text = new TextDecoder().decode(bytes);
  const copy = Buffer.from(bytes);
  Buffer.from(copy.buffer).includes(text);
  bytes.indexOf(bytes.lastIndexOf(Buffer.byteLength(bytes.toString('hex'), 'latin1')));
}

async function useStreams(): Promise<void> {
  const cat = spawn('cat', [], { detached: true, stdio: ['pipe', 'pipe', 'ignore'] });
  cat.stdin.write(Buffer.concat([Buffer.from('x', 'latin1'), new Uint8Array(1)]), nothing);
  await once(cat.stdout.resume(), 'data');
  cat.stdin.destroy();
  await once(cat, 'close');

  const socket = connect(`\0orte-ts-warm-up-${process.pid}`).setNoDelay();
  socket.isPaused();
  await new Promise((resolve) => socket.on('error', nothing).on('close', resolve));
}

export async function warmUp(): Promise<void> {
  await useFiles();
  useBuffers();
  hostname();
  process.on('SIGUSR2', nothing).off('SIGUSR2', nothing);
  for (const timer of [100, 200, 300].map((delay) => setTimeout(nothing, delay))) clearTimeout(timer);
  await new Promise((resolve) => setTimeout(resolve, 1));
  await new Promise((resolve) => process.nextTick(resolve));
  await useStreams();
}
