// Dealing, as of cards: the one way in which ranks go round hosts, and round the objects of a host.

/**
 * Deals up to `count` round `hands`, at most `turn(hand)` at a time, passing over a hand that has no
 * `room` left. `give` must lessen that room. Returns how many are left over.
 */
export function deal<Hand>(
  count: number,
  hands: readonly Hand[],
  room: (hand: Hand) => number,
  turn: (hand: Hand) => number,
  give: (hand: Hand, count: number) => void,
): number {
  let left = count;
  for (let open = hands; left > 0 && open.length > 0;) {
    open = open.filter((hand) => {
      const share = left && Math.min(left, room(hand), turn(hand));
      if (share <= 0) return false;
      give(hand, share);
      left -= share;
      return true;
    });
  }
  return left;
}
