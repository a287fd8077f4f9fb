import { SystemFailure } from '../base/errors.js';
import { MEMORY_FOR_REQUESTS } from './limits.js';

export function serverBusy(limit: 'requests_under_way' | 'threads'): SystemFailure {
  const message = 'the server has as many requests under way as it takes; send fewer at a time';
  return new SystemFailure('TRANSIENT', message, { details: { reason: 'busy', limit, retry_after: 1 } });
}

/** Counts the memory that requests under way may hold, in all and for each token. */
export class Allowance {
  private total = 0;
  private readonly byHolder = new Map<string, number>();

  /** Throws where there is not enough left. */
  check(holder: string, bytes: number): void {
    const held = this.byHolder.get(holder) ?? 0;
    if (this.total + bytes <= MEMORY_FOR_REQUESTS && held + bytes <= MEMORY_FOR_REQUESTS / 2) return;
    throw serverBusy('requests_under_way');
  }

  /** A negative amount gives memory back. */
  add(holder: string, bytes: number): void {
    const held = (this.byHolder.get(holder) ?? 0) + bytes;
    this.total += bytes;
    if (held > 0) this.byHolder.set(holder, held);
    else this.byHolder.delete(holder);
  }
}
