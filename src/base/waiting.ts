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

/** Keeps a promise that is awaited later from counting as an unhandled rejection meanwhile. */
export function settled<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => undefined);
  return promise;
}

/** Whether work ends without failing, for a caller to whom the reason makes no difference. */
export function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}

/** Calls `make` when its result is first wanted, and never again. */
export function lazily<Result extends object>(make: () => Result): () => Result {
  let made: Result | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

/** Set once the caller no longer wants a call. An `AbortSignal` is one. */
export interface Cancellation {
  readonly aborted: boolean;
}

/** Lets only so many pieces of work run at once. The others wait their turn. */
export class Turnstile {
  private readonly waiting: (() => void)[] = [];

  constructor(private free: number) {}

  async pass<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.waiting.shift();
      // Other work gets a turn in between.
      if (next) setImmediate(next);
      else this.free++;
    }
  }
}

/** Works through items, so many at a time. The work must not fail. */
export async function eachInParallel<Item>(
  items: readonly Item[],
  atOnce: number,
  work: (item: Item, index: number) => Promise<void>,
): Promise<void> {
  const queue = items.entries();
  const workOn = async () => {
    for (const [index, item] of queue) await work(item, index);
  };
  await Promise.all(Array.from({ length: Math.min(atOnce, items.length) }, workOn));
}

/** A wait that an event can cut short. */
export class Alarm {
  private hasRung = false;
  private end: (() => void) | undefined;

  readonly ring = (): void => {
    this.hasRung = true;
    this.end?.();
  };

  async wait(milliseconds: number): Promise<void> {
    if (!this.hasRung) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.end = resolve;
        timer = setTimeout(resolve, milliseconds);
      });
      clearTimeout(timer);
    }
    this.hasRung = false;
  }
}
