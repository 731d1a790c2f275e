/** A fault in what the user gave us. It is printed as it is, with no stack trace. */
export class UserError extends Error {
  override readonly name = 'UserError';
}

/** Each lazily loaded bundle has its own copy of the class, so `instanceof` would miss some. */
export function isUserError(error: unknown): error is UserError {
  return error instanceof Error && error.name === 'UserError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
