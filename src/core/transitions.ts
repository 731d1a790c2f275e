// The form of a life-cycle table: for each state, the events that it allows and the state that each leads to.

import { assert } from './assert.ts';

export type Transitions<State extends string, Event extends string> = Record<
  State,
  Partial<Record<Event, State>>
>;

/** An event that the state does not allow is a bug. */
export function nextState<State extends string, Event extends string>(
  table: Transitions<State, Event>,
  state: State,
  event: Event,
): State {
  const next = table[state][event];
  assert(next !== undefined, `the state "${state}" does not allow the event "${event}"`);
  return next;
}
