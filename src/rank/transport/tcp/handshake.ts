// How two ranks prove to each other that they belong to the job. The key is on the listener's modex entry, which
// only the job can read, and it never crosses the link: an address may well lead to a stranger.
//
//   listener: greeting = name, challenge     dialler: answer = rank, challenge, proof     listener: proof

import type * as Crypto from 'node:crypto';
import { load } from '../../system.ts';

const crypto = (): typeof Crypto => load('node:crypto') as typeof Crypto;

const NONCE = 16;
export const PROOF_SIZE = 32;
export const GREETING_SIZE = PROOF_SIZE + NONCE;
export const ANSWER_SIZE = 4 + NONCE + PROOF_SIZE;

export const newKey = (): string => crypto().randomBytes(24).toString('base64url');

function sign(key: string, role: 'name' | 'dialler' | 'listener', ...parts: Buffer[]): Buffer {
  return crypto().createHmac('sha256', key).update(role).update(Buffer.concat(parts)).digest();
}

export function greet(key: string): Buffer {
  return Buffer.concat([sign(key, 'name'), crypto().randomBytes(NONCE)]);
}

/** Undefined if the greeting is not from the rank that has this key. */
export function answerGreeting(key: string, greeting: Buffer, rank: number): Buffer | undefined {
  if (!greeting.subarray(0, PROOF_SIZE).equals(sign(key, 'name'))) return undefined;
  const claim = crypto().randomBytes(4 + NONCE);
  claim.writeUInt32LE(rank);
  return Buffer.concat([claim, sign(key, 'dialler', greeting, claim)]);
}

/** The dialler's rank, if its proof holds. */
export function checkAnswer(key: string, greeting: Buffer, answer: Buffer): number | undefined {
  const expected = sign(key, 'dialler', greeting, answer.subarray(0, 4 + NONCE));
  return crypto().timingSafeEqual(answer.subarray(4 + NONCE), expected) ? answer.readUInt32LE() : undefined;
}

export function confirm(key: string, answer: Buffer): Buffer {
  return sign(key, 'listener', answer);
}

export function checkConfirmation(key: string, answer: Buffer, confirmation: Buffer): boolean {
  return crypto().timingSafeEqual(confirmation, confirm(key, answer));
}
