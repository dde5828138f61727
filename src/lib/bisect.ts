/** The least whole number from `low` that is enough, or else `high`. */
export function leastEnough(low: number, high: number, isEnough: (value: number) => boolean): number {
  if (low >= high) return high;
  const middle = Math.floor((low + high) / 2);
  return isEnough(middle) ? leastEnough(low, middle, isEnough) : leastEnough(middle + 1, high, isEnough);
}
