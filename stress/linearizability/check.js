/**
 * Looks for an order of the operations that the model accepts, and in which each takes effect between its `call` and
 * its `reply`. It follows the history in time, keeping every state that is still possible together with the open
 * operations that have taken effect in it. Returns the operation at whose reply none is left, if there is one.
 */
export function findViolation(operations, model) {
  const events = operations
    .flatMap((operation) => [operation.call, operation.reply].map((time) => ({ time, operation })))
    .sort((a, b) => a.time - b.time);
  const open = new Set();
  let possible = [{ state: model.start, done: [] }];
  for (const { time, operation } of events) {
    if (time === operation.call) {
      open.add(operation);
      continue;
    }
    const next = inWhichItIsDone(operation, possible, open, model);
    if (next.length === 0) return { operation, states: possible.map(({ state }) => state) };
    possible = next;
    open.delete(operation);
  }
  return undefined;
}

/** `done` holds the call times of operations, which identify them. */
function inWhichItIsDone(ending, possible, open, model) {
  const [reached, found] = [new Map(possible.map((each) => [JSON.stringify(each), each])), new Map()];
  // The loop also visits what it adds.
  for (const { state, done } of reached.values()) {
    if (done.includes(ending.call)) {
      const rest = { state, done: done.filter((call) => call !== ending.call) };
      found.set(JSON.stringify(rest), rest);
      continue;
    }
    for (const { call, request, answer } of open) {
      const after = done.includes(call) ? undefined : model.step(state, request, answer);
      if (after === undefined) continue;
      const extended = { state: after, done: [...done, call].sort((a, b) => a - b) };
      reached.set(JSON.stringify(extended), extended);
    }
  }
  return [...found.values()];
}
