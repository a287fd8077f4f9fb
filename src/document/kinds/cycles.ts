/** For each id, those that it waits for. */
export type Waits = ReadonlyMap<string, readonly string[]>;

/** The groups of ids that wait for each other, by Tarjan's method. It keeps its own stack, since a chain can be very long. */
export function knotsIn(waits: Waits): Set<string>[] {
  const knots: Set<string>[] = [];
  const order = new Map<string, number>();
  const open: string[] = [];
  const isOpen = new Set<string>();
  const enter = (id: string) => {
    order.set(id, order.size);
    isOpen.add(id);
    return { id, lowest: order.size - 1, next: 0, depth: open.push(id) - 1 };
  };
  for (const start of waits.keys()) {
    const path = order.has(start) ? [] : [enter(start)];
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const target = waits.get(step.id)?.[step.next++];
      if (target !== undefined) {
        if (!order.has(target)) path.push(enter(target));
        else if (isOpen.has(target)) step.lowest = Math.min(step.lowest, order.get(target) ?? 0);
        continue;
      }
      path.pop();
      const parent = path.at(-1);
      if (parent) parent.lowest = Math.min(parent.lowest, step.lowest);
      if (step.lowest !== order.get(step.id)) continue;
      const knot = open.splice(step.depth);
      for (const id of knot) isOpen.delete(id);
      if (knot.length > 1 || waits.get(step.id)?.includes(step.id)) knots.push(new Set(knot));
    }
  }
  return knots;
}

/** The shortest way round from an id back to itself whose first step is to `first`, as text. Both must be in one knot. */
export function cycleFrom(waits: Waits, id: string, first: string): string {
  const cameFrom = new Map([[first, id]]);
  for (const [at] of cameFrom) for (const next of waits.get(at) ?? []) if (!cameFrom.has(next)) cameFrom.set(next, at);
  const cycle = [id];
  for (let at = cameFrom.get(id) ?? id; at !== id; at = cameFrom.get(at) ?? id) cycle.push(at);
  const steps = [id, ...cycle.reverse()];
  return (steps.length > 20 ? [...steps.slice(0, 10), '…', ...steps.slice(-9)] : steps).join(' -> ');
}
