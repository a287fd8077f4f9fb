import { mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { codeOf, timedOut } from '../../base/errors.js';
import { createFile, readFileChunks, syncFolder, uniqueName } from '../../base/files.js';
import type { Chunks, LargeContent, Sql, Upload } from '../backend.js';
import type { Layout } from '../layout.js';
import { lockFile } from './file-lock.js';

const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

/**
 * Large content as files named by digest. A file enters `content/` only under the write lock, so a sweep under that
 * lock cannot race a writer. Until then it is in `tmp/`, and its process holds a shared lock that says so.
 */
export class ContentFiles implements LargeContent {
  private uploads = 0;
  private sharedLock: Promise<() => void> | undefined;

  constructor(
    private readonly layout: Layout,
    private readonly timeoutMs: number,
  ) {}

  async upload(chunks: Chunks): Promise<Upload> {
    const temporary = `${this.layout.temporary}/${uniqueName()}`;
    let path = temporary;
    this.uploads++;
    try {
      await (this.sharedLock ??= this.announceUploads());
      await createFile(temporary, chunks, { durable: true });
    } catch (error) {
      await this.endUpload();
      throw error;
    }
    return {
      read: () => readFileChunks(path),
      place: (_sql, version) => {
        renameSync(path, this.pathOf(version));
        path = this.pathOf(version);
        syncFolder(this.layout.content);
        return Promise.resolve();
      },
      discard: () => {
        rmSync(temporary, { force: true });
        return this.endUpload();
      },
    };
  }

  async *read(version: string): AsyncGenerator<Uint8Array> {
    try {
      yield* readFileChunks(this.pathOf(version));
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }

  async sweep(sql: Sql): Promise<void> {
    await this.removeLeftovers();
    const versions = readdirSync(this.layout.content).map((name) => `sha256:${name}`);
    const rows = await sql.all<{ version: string }>('SELECT version FROM contents WHERE version IN ?', [versions]);
    const needed = new Set(rows.map(({ version }) => version));
    for (const version of versions) if (!needed.has(version)) rmSync(this.pathOf(version), { force: true });
  }

  private pathOf(version: string): string {
    return `${this.layout.content}/${version.slice('sha256:'.length)}`;
  }

  private lock(kind: 'shared' | 'exclusive', timeoutMs: number) {
    return lockFile(`${this.layout.store}/upload.lock`, kind, timeoutMs);
  }

  private async announceUploads(): Promise<() => void> {
    await this.removeLeftovers();
    const release = await this.lock('shared', this.timeoutMs);
    if (!release) throw timedOut('another process to clear temporary files');
    return release;
  }

  private async endUpload(): Promise<void> {
    if (--this.uploads > 0) return;
    const lock = this.sharedLock;
    this.sharedLock = undefined;
    // A lock that was never taken has already failed its upload.
    (await lock?.catch(() => undefined))?.();
  }

  /** With no upload under way, every temporary file is a leftover. Otherwise only one that has long been idle is. */
  private async removeLeftovers(): Promise<void> {
    const { temporary, content } = this.layout;
    // Copying and archiving tools drop empty folders.
    for (const folder of [temporary, content]) {
      if (mkdirSync(folder, { recursive: true, mode: 0o700 })) syncFolder(this.layout.store);
    }
    if (readdirSync(temporary).length === 0) return;
    const release = await this.lock('exclusive', 0);
    try {
      for (const path of readdirSync(temporary).map((name) => `${temporary}/${name}`)) {
        const idleMs = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
        if (release ?? idleMs > ABANDONED_AFTER_MS) rmSync(path, { force: true, recursive: true });
      }
    } finally {
      release?.();
    }
  }
}
