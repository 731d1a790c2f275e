// A job that no mpirun attends. The DVM writes what mpirun would have printed to two files.

import { writeFile } from 'node:fs/promises';
import { readable, type ByteText } from '../../core/byte-text.ts';
import { Files } from '../../core/files.ts';
import { readFront } from '../../core/front.ts';
import type { StreamName } from '../../core/output.ts';
import { systemReason } from '../../core/system-error.ts';
import { UserError } from '../../core/user-error.ts';
import type { JobUpdate, Outcome } from '../../hnp/client-protocol.ts';
import type { Job } from '../../hnp/job.ts';
import { JobOutput, type OutputTerms } from '../terminal/job-output.ts';
import { Screen } from '../terminal/screen.ts';

export type OutputPaths = Readonly<Record<StreamName, ByteText>>;

/** Every DVM counts from 1, so ids whose files an earlier one left are passed over. */
export async function createOutputFiles(
  directory: ByteText,
  umask: number,
  nextId: () => number,
): Promise<[id: number, OutputPaths]> {
  const files = new Files();
  for (;;) {
    const id = nextId();
    const paths: OutputPaths = {
      stdout: `${directory}/mpirun-${id}.out`,
      stderr: `${directory}/mpirun-${id}.err`,
    };
    if (await files.stat(paths.stderr)) continue;
    try {
      for (const path of Object.values(paths))
        await files.watch(path, (bytes) => writeFile(bytes, '', { flag: 'wx', mode: 0o666 & ~umask }));
      return [id, paths];
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EEXIST') continue;
      throw new UserError(`cannot write output to ${readable(paths.stdout)}: ${systemReason(error)}`);
    }
  }
}

export function runDetached(
  terms: OutputTerms,
  paths: OutputPaths,
  submit: (client: (event: JobUpdate) => void) => Job,
): [Job, Promise<Outcome>] {
  const screen = new Screen(
    'mpirun',
    { kind: 'named', identity: paths.stdout },
    { kind: 'named', identity: paths.stderr },
  );
  const output = new JobOutput(terms, screen, (command) => job.command(command), readFront().pid);
  const job = submit((event) => {
    if (event.type !== 'finished' && event.type !== 'want_input' && event.type !== 'suspended')
      output.handle(event);
  });
  return [job, job.outcome.then((result) => output.conclude(result))];
}
