import { connectCases, ulfmCases } from './mpi-cases.js';
import { useSite } from './site.js';

describe('MPI programs over ssh', function () {
  this.timeout(120_000);
  const site = useSite('ssh');
  describe('ULFM', () => ulfmCases(site));
  describe('a connection between jobs', () => connectCases(site));
});
