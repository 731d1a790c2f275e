// The shepherd's protocol, from the file that its C header is made of too. A name's number is its position.

import protocol from '../../native/shepherd/protocol.json' with { type: 'json' };

type Group = keyof typeof protocol;
export type NameIn<Of extends Group> = keyof (typeof protocol)[Of] & string;

export function namesIn<Of extends Group>(group: Of): NameIn<Of>[] {
  return Object.keys(protocol[group]) as NameIn<Of>[];
}

/** The bits of those flags that are true. */
export function flagsOf<Of extends Group>(group: Of, flags: Partial<Record<NameIn<Of>, boolean>>): number {
  return namesIn(group).reduce((bits, name, index) => (flags[name] ? bits | (1 << index) : bits), 0);
}
