// Calls the parts of Node that a launch uses, so that a snapshot holds them compiled. Compiling them on
// first use is a fifth of a launch. It must leave no handle open and no state behind.

import { spawn } from 'child_process';
import { once } from 'events';
import * as fs from 'fs';
import { connect } from 'net';
import { hostname, tmpdir } from 'os';
import { Writable } from 'stream';

const nothing = (): void => {};

function useFiles(): void {
  const folder = fs.mkdtempSync(`${tmpdir()}/orte-ts-warm-up-`);
  const file = `${folder}/file`;
  fs.mkdirSync(`${folder}/folder`, 0o700);
  fs.appendFileSync(file, 'x');
  fs.statfsSync(folder);
  for (const path of [file, `${file}s`]) {
    fs.existsSync(path);
    fs.statSync(Buffer.from(path), { throwIfNoEntry: false })?.isFile();
    fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory();
  }
  fs.accessSync(folder, fs.constants.X_OK);
  fs.realpathSync.native(folder);
  fs.readlinkSync('/proc/self/cwd');
  fs.readFileSync('/proc/self/stat', 'latin1');
  fs.readFileSync(file, 'utf8');
  fs.readdirSync(folder, { withFileTypes: true });
  const fd = fs.openSync(file, 'r+');
  fs.fstatSync(fd).isSocket();
  fs.readSync(fd, Buffer.alloc(1));
  fs.writeSync(fd, 'x');
  fs.writeSync(fd, Buffer.alloc(1));
  fs.closeSync(fd);
  fs.rmSync(folder, { recursive: true });
}

function useBuffers(): void {
  const bytes = Buffer.allocUnsafeSlow(8).fill(0);
  for (const width of [2, 4, 6]) bytes.readUIntLE(0, width);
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
  await new Promise((resolve) =>
    new Writable({ write: (_bytes, _encoding, done) => done() }).write(Buffer.alloc(1), resolve),
  );
}

export async function warmUp(): Promise<void> {
  useFiles();
  useBuffers();
  hostname();
  process.on('SIGUSR2', nothing).off('SIGUSR2', nothing);
  for (const timer of [100, 200, 300].map((delay) => setTimeout(nothing, delay))) clearTimeout(timer);
  await new Promise((resolve) => setTimeout(resolve, 1));
  await new Promise((resolve) => process.nextTick(resolve));
  await useStreams();
}
