import { succeeds } from '../base/waiting.js';
import type { Backend } from './backend.js';
import type { TokenRow } from './queries/tokens.js';

const HOUR_MS = 3_600_000;
const RETRY_MS = 1000;

/** Notes the hour in which each token was last used. No call waits for the write lock because of it, or fails by it. */
export class TokenUse {
  /** By token id, the hours that the database has not taken yet. */
  private readonly unwritten = new Map<string, number>();
  private readonly noted = new Map<string, number>();
  private retry: NodeJS.Timeout | undefined;
  private writing: Promise<void> = Promise.resolve();

  constructor(private readonly backend: Backend) {}

  note({ id, used_at }: TokenRow): Promise<void> | undefined {
    const hour = Date.now() - (Date.now() % HOUR_MS);
    if (Math.max(used_at ?? 0, this.noted.get(id) ?? 0) >= hour) return undefined;
    this.noted.set(id, hour);
    this.unwritten.set(id, hour);
    return this.write();
  }

  async close(): Promise<void> {
    await this.write();
    clearTimeout(this.retry);
  }

  private write(): Promise<void> {
    this.writing = this.writing.then(async () => {
      clearTimeout(this.retry);
      for (const [id, hour] of [...this.unwritten]) {
        const isWritten = await succeeds(Promise.resolve().then(() => this.backend.noteTokenUse(id, hour)));
        if (isWritten && this.unwritten.get(id) === hour) this.unwritten.delete(id);
      }
      if (this.unwritten.size > 0) this.retry = setTimeout(() => void this.write(), RETRY_MS).unref();
    });
    return this.writing;
  }
}
