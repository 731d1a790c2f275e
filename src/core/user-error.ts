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

/** Puts `place` before the message of a UserError. Any other error is returned as it is. */
export function located(place: string, error: unknown): unknown {
  if (!isUserError(error)) return error;
  // The message may quote a line of any length, as when the file is of the wrong kind.
  const { message } = error;
  return new UserError(
    `${place}: ${message.length > 300 ? `${message.slice(0, 100)}...${message.slice(-150)}` : message}`,
  );
}

/** Runs `work`, and says where any fault in the user's input that it finds is. */
export function within<Result>(place: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw located(place, error);
  }
}
