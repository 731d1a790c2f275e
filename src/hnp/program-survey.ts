// Hosts that share no file system may differ in what a command means. Each says what it found, and this gives the
// notices, once all hosts of a world have.

import { defined } from '../core/assert.ts';
import { readable } from '../core/byte-text.ts';
import type { Vpid } from '../core/ids.ts';
import { groupBy, obtain } from '../core/keyed.ts';
import { vpidRangesOf } from '../core/layout.ts';
import { clip, firstFew } from '../core/phrases.ts';
import { countOf } from '../core/ranges.ts';
import type { App, FoundProgram } from '../core/world.ts';
import type { Of } from '../wire/messages.ts';
import type { JobProcs } from './job-procs.ts';

type Finding = FoundProgram & { readonly vpid: Vpid };

export class ProgramSurvey {
  /** By world. */
  private readonly reports = new Map<number, Of<'programs_found'>[]>();

  constructor(private readonly procs: JobProcs) {}

  /** Returns the notices that are now due. */
  add(report: Of<'programs_found'>): string[] {
    const { layout, apps } = defined(this.procs.worlds[report.world]);
    const reports = obtain(this.reports, report.world, () => []);
    reports.push(report);
    if (reports.length < countOf(vpidRangesOf(layout))) return [];
    this.reports.delete(report.world);
    const findings = reports.flatMap(({ vpid, programs }) => programs.map((found) => ({ ...found, vpid })));
    const appOf = ({ app }: Finding): App => defined(apps[app]);
    const moved = findings.filter(({ isInHome }) => isInHome);
    return [
      ...[...groupBy(moved, (finding) => appOf(finding).cwd)].map(
        ([cwd, there]) =>
          `${readable(cwd)} does not exist on ${this.nameHosts(there)}, so ranks there start in the home directory`,
      ),
      ...[...groupBy(findings, appOf)].flatMap(([app, ofApp]) => this.describeDifference(app, ofApp)),
    ];
  }

  private describeDifference({ argv }: App, findings: readonly Finding[]): string[] {
    const known = findings.filter(({ fingerprint }) => fingerprint !== undefined);
    const groups = [...groupBy(known, ({ fingerprint }) => fingerprint).values()];
    if (groups.length < 2) return [];
    const hosts = groups.map((group) => this.nameHosts(group)).sort();
    const program = readable(defined(argv[0]));
    return [
      `${program} is not the same file on all hosts (${firstFew(hosts, 4).join(' | ')}); --preload-binary sends this host's to all`,
    ];
  }

  private nameHosts(findings: readonly Finding[]): string {
    return clip(this.procs.nameHosts(new Set(findings.map(({ vpid }) => vpid))));
  }
}
