export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Resolves once the input that is already waiting has been read. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** A random pause whose upper bound doubles with each attempt, so that rivals drift apart. */
export function backOff(attempt: number, firstMs: number, longestMs: number): Promise<void> {
  return sleep(Math.random() * Math.min(longestMs, firstMs * 2 ** attempt));
}

/** Tries until it works, without blocking the event loop. False once the time is up. */
export async function poll(timeoutMs: number, attempt: () => boolean | Promise<boolean>): Promise<boolean> {
  const deadline = Date.now() + timeoutMs;
  for (let tries = 0; !(await attempt()); tries++) {
    if (Date.now() >= deadline) return false;
    await backOff(tries, 2, 20);
  }
  return true;
}

/** Like `Promise.all`, but fails only once all have ended, so that none of them runs on after a rollback. */
export async function allDone(promises: readonly Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(promises)).find((ending) => ending.status === 'rejected');
  if (failure) throw failure.reason;
}
