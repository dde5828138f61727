/** Names each point that a life passes, on both sides of every commit. It is to die at the one numbered `crashAt`. */
export function crashPoints(crashAt) {
  const points = [];
  const passes = (point) => points.push(point) - 1 === crashAt;
  function commit(changes) {
    const types = changes.flatMap(({ facts = [] }) => facts.map(({ type }) => type)).join(", ");
    if (passes(`before [${types}]`)) return "die before";
    return passes(`after [${types}]`) ? "die after" : undefined;
  }
  return { points, passes, commit };
}
