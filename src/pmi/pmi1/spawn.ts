// PMI-1 spawn: a block of lines for each program, from `mcmd=spawn` to `endcmd`, with one field a line.

import { defined } from '../../core/assert.ts';
import type { ByteText } from '../../core/byte-text.ts';
import type { Client, Protocol } from '../connection.ts';
import { numbered, numberedPairs, required, type Request } from '../fields.ts';
import { MAX_LINE_BYTES, ProtocolError } from '../limits.ts';
import { pmiSpawnRequest, spawnWorld, type SpawnRequest } from '../spawn.ts';
import { formatLine } from './codec.ts';

export const SPAWN_LINE = 'mcmd=spawn\n';

const FIELD =
  /^(nprocs|execname|totspawns|spawnssofar|argcnt|arg\d+|(?:preput|info)_(?:num|key_\d+|val_\d+))=(.*)$/s;

function requestOf(blocks: Request[]): SpawnRequest {
  const apps = blocks.map((block) => ({
    argv: [required(block, 'execname'), ...numbered(block, 'arg')],
    size: Number(required(block, 'nprocs')),
    info: new Map(numberedPairs(block, 'info_key_', 'info_val_')),
  }));
  return pmiSpawnRequest(apps, numberedPairs(defined(blocks[0]), 'preput_key_', 'preput_val_'));
}

/** Takes over from `outer` after the first SPAWN_LINE, until the request is whole. */
export function spawnProtocol(client: Client, outer: Protocol): Protocol {
  const blocks: Request[] = [];
  let block = new Map<string, ByteText>();
  let lastField = '';
  let length = 0;

  function endBlock(): void {
    blocks.push(block);
    const more = blocks.length < Number(block.get('totspawns'));
    block = new Map();
    if (more) return;
    client.connection.protocol = outer;
    spawnWorld(client, requestOf(blocks), (world) =>
      client.connection.write(
        formatLine('spawn_result', world ? { rc: 0 } : { rc: -1, msg: 'spawn_failed' }),
      ),
    );
  }

  function handle(message: ByteText): void {
    length += message.length;
    if (length > MAX_LINE_BYTES)
      throw new ProtocolError(`a spawn request of more than ${MAX_LINE_BYTES >> 20} MiB`);
    const line = message.slice(0, -1);
    const field = FIELD.exec(line);
    if (line === 'endcmd') endBlock();
    else if (field) {
      lastField = defined(field[1]);
      block.set(lastField, defined(field[2]));
    }
    // Clients send a value's own newlines as they are.
    else if (block.has(lastField)) block.set(lastField, `${block.get(lastField)}\n${line}`);
  }

  return { ...outer, handle };
}
