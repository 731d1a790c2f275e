// The form of a man page, and the pages of the commands that commander parses, which are made from their --help.

import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/** By command: what it is for, and the page of the manual that says more. */
export const TOOLS = {
  'orte-ps': ['show where your jobs wait', 'debugging.md'],
  'orte-top': ["show each rank's CPU and memory", 'debugging.md'],
  'orte-dvm': ['keep daemons running between jobs', 'dvm.md'],
  'orte-clean': ['remove what dead jobs left', 'troubleshooting.md'],
  orted: ['the daemon that mpirun starts on each host', 'architecture.md'],
};

export const roff = (text) =>
  text
    .replaceAll('\\', '\\e')
    .replaceAll('-', '\\-')
    .replaceAll("'", '\\(aq')
    .replaceAll('^', '\\(ha')
    .replaceAll('~', '\\(ti')
    .replace(/^\./, '\\&.');

export const list = (rows) => rows.map(([term, text]) => `.TP\n\\fB${roff(term)}\\fR\n${roff(text)}`);

export function manPage(names, purpose, body, more) {
  const others = ['mpirun', ...Object.keys(TOOLS)].filter((name) => !names.includes(name));
  const lines = [
    '.\\" Written by scripts/generate-docs.js.',
    `.TH ${roff(names[0].toUpperCase())} 1 "" orte\\-ts`,
    '.nh\n.ad l',
    `.SH NAME\n${roff(`${names.join(', ')} - ${purpose}`)}`,
    ...body,
    `.SH SEE ALSO\n${roff(others.map((name) => `${name}(1)`).join(', '))}`,
    `.PP\n${roff(`The package's docs/${more} says more.`)}`,
  ];
  return `${lines.join('\n')}\n`;
}

/** Commander's help is a line of usage, a description, and lists whose rows wrap. */
function readHelp(name, ...verb) {
  const program = fileURLToPath(new URL(`../bin/${name}`, import.meta.url));
  const [opening, ...blocks] = execFileSync(program, [...verb, '--help'], { encoding: 'utf8' })
    .trim()
    .split('\n\n');
  const oneLine = (text) => text.replace(/\s+/g, ' ');
  if (!opening.startsWith('Usage: '))
    return { usage: name, description: oneLine(opening.replace(/.*\n/, '')), lists: {} };
  const [description, ...rest] = blocks;
  const lists = rest.map((block) => {
    const [title, ...rows] = block.split(/\n {2}(?=\S)/);
    return [title.replace(':', ''), rows.map((row) => /^(.*?) {2,}(.*)$/s.exec(row).slice(1).map(oneLine))];
  });
  return {
    usage: opening.replace('Usage: ', ''),
    description: oneLine(description),
    lists: Object.fromEntries(lists),
  };
}

export function toolPage(name) {
  const { usage, description, lists } = readHelp(name);
  const { Commands: commands = [], ...own } = lists;
  const verbs = commands.map(([term]) => term.split(' ')[0]).filter((verb) => verb !== 'help');
  const describeVerb = (verb) => {
    const help = readHelp(name, verb);
    return [`.SS ${roff(help.usage)}\n${roff(help.description)}`, ...list(Object.values(help.lists).flat())];
  };
  const body = [
    `.SH SYNOPSIS\n${roff(usage)}`,
    `.SH DESCRIPTION\n${roff(description)}`,
    ...Object.entries(own).flatMap(([title, rows]) => [`.SH ${title.toUpperCase()}`, ...list(rows)]),
    ...(verbs.length > 0 ? ['.SH COMMANDS', ...verbs.flatMap(describeVerb)] : []),
  ];
  return manPage([name], TOOLS[name][0], body, TOOLS[name][1]);
}
