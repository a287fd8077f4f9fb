import { cancelled, overLimit } from '../../base/errors.js';
import { type Cancellation, nextTurn } from '../../base/waiting.js';

const MOST_SECONDS = { reading: 10, readingBesideWrites: 2, inAll: 300 };
/** A cancellation arrives through the event loop, which a batch on SQLite would otherwise never return to. */
const MS_BETWEEN_TURNS = 50;

/** Ends an atomic batch whose caller has gone. One that comes with a token shares the store, and so has only so long. */
export class BatchClock {
  private readonly startedAt = performance.now();
  private lastTurnAt = this.startedAt;
  private readingMs = 0;

  constructor(
    private readonly batch: { isLimited: boolean; writes: boolean },
    private readonly cancellation: Cancellation | undefined,
  ) {}

  /** Runs one request of the batch, unless the batch is over. */
  async run<Result>(kind: 'read' | 'write', request: () => Promise<Result>): Promise<Result> {
    if (this.cancellation && performance.now() - this.lastTurnAt > MS_BETWEEN_TURNS) {
      await nextTurn();
      this.lastTurnAt = performance.now();
    }
    if (this.cancellation?.aborted) throw cancelled();
    const start = performance.now();
    this.check('an atomic batch', start - this.startedAt, MOST_SECONDS.inAll);
    if (kind !== 'read') return request();

    const mostReading = this.batch.writes ? MOST_SECONDS.readingBesideWrites : MOST_SECONDS.reading;
    this.check('the reading in an atomic batch', this.readingMs, mostReading);
    const result = await request();
    this.readingMs += performance.now() - start;
    return result;
  }

  private check(what: string, spentMs: number, mostSeconds: number): void {
    if (!this.batch.isLimited || spentMs <= mostSeconds * 1000) return;
    throw overLimit(`${what} is over the limit of ${mostSeconds} seconds; split it`, 'batch_seconds', mostSeconds);
  }
}
