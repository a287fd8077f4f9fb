import { writeSync } from 'node:fs';
import type { Chunks } from '../base/bytes.js';
import { STDERR } from './terminal.js';

const QUIET_MS = 300;
const REDRAW_MS = 100;
const MIB = 1024 * 1024;
const CLEAR_LINE = '\r\u001b[K';

/** One line on a terminal that says what long work is doing. Quick work never shows it. */
export class ProgressLine {
  private text = '';
  private timer: NodeJS.Timeout | undefined;
  private drawnAt = 0;

  constructor(private readonly startedAt: number) {}

  readonly update = (step: string, done?: number, total?: number): void => {
    this.text = done === undefined ? step : `${step} ${done}${total === undefined ? '' : `/${total}`}`;
    clearTimeout(this.timer);
    // Nothing is drawn again until the next update, so that a prompt from Git is not erased.
    this.timer = setTimeout(() => this.draw(), QUIET_MS).unref();
    this.draw();
  };

  clear(): void {
    clearTimeout(this.timer);
    if (this.drawnAt > 0) writeSync(STDERR, CLEAR_LINE);
    this.drawnAt = 0;
  }

  private draw(): void {
    const now = Date.now();
    if (now - this.startedAt < QUIET_MS || now - this.drawnAt < REDRAW_MS) return;
    this.drawnAt = now;
    writeSync(STDERR, `${CLEAR_LINE}${this.text}... `);
  }
}

export async function* withProgress(chunks: Chunks, step: string, size: number, update: ProgressLine['update']) {
  let done = 0;
  for await (const chunk of chunks) {
    done += chunk.length;
    if (done >= MIB) update(`${step} MiB`, Math.floor(done / MIB), Math.floor(size / MIB) || undefined);
    yield chunk;
  }
}
