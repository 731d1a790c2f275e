/** Says that the build goes on without a stage, and why. */
export function noteSkipped(stage, reason) {
  console.error(`orte-ts: built without ${stage}: ${reason}`);
}

/** Why a program that `spawnSync` ran has failed. */
export function describeFailure({ error, status, signal, stderr }) {
  const lines = String(stderr ?? '')
    .trim()
    .split('\n');
  return (
    error?.message ??
    (lines.find((line) => /^\w*Error\b|error:/.test(line)) ||
      lines.at(-1) ||
      `it ended with ${signal ?? status}`)
  );
}
