// The verbs transport.

export type VerbsCard = object;

export const openVerbs = (): string => 'this build has no verbs transport';
