import { SystemFailure } from '../base/errors.js';
import { MEMORY_FOR_REQUESTS } from './limits.js';

/** Counts the memory that requests under way may hold, in all and for each token. */
export class Allowance {
  private total = 0;
  private readonly byHolder = new Map<string, number>();

  /** Throws where there is not enough left. */
  check(holder: string, bytes: number): void {
    const held = this.byHolder.get(holder) ?? 0;
    if (this.total + bytes <= MEMORY_FOR_REQUESTS && held + bytes <= MEMORY_FOR_REQUESTS / 2) return;
    throw new SystemFailure(
      'TRANSIENT',
      'the server has as many requests under way as it takes; send fewer at a time',
      {
        details: { reason: 'busy', limit: 'requests_under_way', retry_after: 1 },
      },
    );
  }

  /** A negative amount gives memory back. */
  add(holder: string, bytes: number): void {
    const held = (this.byHolder.get(holder) ?? 0) + bytes;
    this.total += bytes;
    if (held > 0) this.byHolder.set(holder, held);
    else this.byHolder.delete(holder);
  }
}
