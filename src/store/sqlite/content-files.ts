import { readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import type { Chunks } from '../../base/bytes.js';
import { codeOf, timedOut } from '../../base/errors.js';
import { createFile, readFileChunks, syncFolder, uniqueName } from '../../base/files.js';
import type { LargeContent, Sql, Upload } from '../backend.js';
import { ensureFolder, type Layout, noAccess, ownershipIn } from '../layout.js';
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
      this.sharedLock ??= this.announceUploads();
      await this.sharedLock;
      await createFile(temporary, chunks, { durable: true, like: ownershipIn(this.layout, 'file') });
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
      if (codeOf(error) === 'EACCES') throw noAccess(this.pathOf(version));
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }

  remove(_sql: Sql, versions: readonly string[]): Promise<void> {
    for (const version of versions) rmSync(this.pathOf(version), { force: true });
    return Promise.resolve();
  }

  async sweep(sql: Sql): Promise<void> {
    await this.removeLeftovers();
    const versions = readdirSync(this.layout.content).map((name) => `sha256:${name}`);
    const rows = await sql.all<{ version: string }>(
      'SELECT version FROM contents WHERE version IN ? EXCEPT SELECT version FROM differences WHERE version IN ?',
      [versions, versions],
    );
    const needed = new Set(rows.map(({ version }) => version));
    const unneeded = versions.filter((version) => !needed.has(version));
    await this.remove(sql, unneeded);
  }

  private pathOf(version: string): string {
    return `${this.layout.content}/${version.slice('sha256:'.length)}`;
  }

  private lock(kind: 'shared' | 'exclusive', timeoutMs: number) {
    return lockFile(this.layout, 'upload', kind, timeoutMs);
  }

  private async announceUploads(): Promise<() => void> {
    await this.removeLeftovers();
    const release = await this.lock('shared', this.timeoutMs);
    if (!release) throw timedOut('another process to clear temporary files');
    return release;
  }

  private async endUpload(): Promise<void> {
    this.uploads--;
    if (this.uploads > 0) return;
    const lock = this.sharedLock;
    this.sharedLock = undefined;
    // A lock that was never taken has already failed its upload.
    const release = await lock?.catch(() => undefined);
    release?.();
  }

  /** With no upload under way, every temporary file is a leftover. Otherwise only one that has long been idle is. */
  private async removeLeftovers(): Promise<void> {
    const { temporary, content } = this.layout;
    for (const folder of [temporary, content]) ensureFolder(this.layout, folder);
    if (readdirSync(temporary).length === 0) return;
    const release = await this.lock('exclusive', 0);
    try {
      for (const path of readdirSync(temporary).map((name) => `${temporary}/${name}`)) {
        const idleMs = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
        if (release !== undefined || idleMs > ABANDONED_AFTER_MS) rmSync(path, { force: true, recursive: true });
      }
    } finally {
      release?.();
    }
  }
}
