// The width of the tree of daemons, where the user has not chosen one. docs/performance.md has the model behind it.

/** Up to this many logins on one thread take less time than one more level of the tree does. */
const WIDEST = 64;

function depthOf(daemons: number, radix: number): number {
  let depth = 0;
  for (let reached = 0; reached < daemons; reached += radix ** depth) depth++;
  return depth;
}

/** The fewest levels, and then the least width, so that no launcher has more logins to make than it must. */
export function defaultRadix(daemons: number): number {
  const depth = depthOf(daemons, WIDEST);
  let radix = 1;
  while (depthOf(daemons, radix) > depth) radix++;
  return radix;
}
