// Command lines with the hosts and CPUs that Open MPI 4.1.4 gave their ranks. null is a refusal.

import { expect } from 'chai';
import { readFileSync } from 'node:fs';
import { UserError } from '../../src/core/user-error.ts';
import { plan } from './plan.js';

function golden(file, key, field, shapes) {
  describe(`the golden cases of ${file}`, () => {
    for (const { name, args, files, env, [key]: expected } of JSON.parse(
      readFileSync(new URL(`../cases/${file}`, import.meta.url)),
    )) {
      it(name, () => {
        const run = () => plan(args, { files, env, shapes }).map((rank) => rank[field]);
        if (expected === null) expect(run).to.throw(UserError);
        else expect(run()).to.deep.equal(expected);
      });
    }
  });
}

golden('placement.json', 'hosts', 'host', { '*': 'core:2' });
golden('binding.json', 'cpus', 'cpus', { '*': 'package:2 core:4 pu:2' });
