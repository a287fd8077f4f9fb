import { fstatSync, readFileSync, type Stats, statSync } from 'node:fs';
import { asChunks, type Chunks, collect } from '../base/bytes.js';
import { SheafError, usage } from '../base/errors.js';
import { CHUNK_BYTES, readChunks, readFileChunks } from '../base/files.js';
import { decodeDocument, DOCUMENT_LIMIT } from '../document/text.js';
import { STDIN, type Terminal } from './terminal.js';

export interface Input {
  content: Uint8Array | Chunks;
  /** Stdin or a pipe, which is also empty when the command that feeds it has failed. */
  piped: boolean;
  /** Known only for a regular file. */
  size: number | undefined;
}

export function isStdin(path: string | undefined): boolean {
  return path === '-' || path === '/dev/stdin' || path === '/dev/fd/0';
}

export function stdinIsRedirected(): boolean {
  const stats = fstatSync(STDIN);
  return stats.isFIFO() || stats.isSocket() || stats.isFile();
}

function statsOf(path: string): Stats {
  const stats = isStdin(path) ? fstatSync(STDIN) : statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new SheafError('NOT_FOUND', `there is no file ${path}`, { details: { path } });
  if (stats.isDirectory())
    throw usage(`${path === '-' ? 'stdin' : path} is a folder; import stores a folder`, { help: ['import', '--help'] });
  return stats;
}

export function openInput(terminal: Terminal, path: string): Input {
  const stats = statsOf(path);
  if (isStdin(path))
    return { content: stats.isFile() ? readChunks(STDIN) : terminal.stdin(), piped: true, size: undefined };
  const size = stats.isFile() ? stats.size : undefined;
  return {
    content: size !== undefined && size <= CHUNK_BYTES ? readFileSync(path) : readFileChunks(path),
    piped: stats.isFIFO() || stats.isSocket(),
    size,
  };
}

/** Text that goes inside a document, where the byte-order mark of its own file has no place. */
export async function readText(input: Input): Promise<string> {
  return decodeDocument(await collect(asChunks(input.content), DOCUMENT_LIMIT)).replace(/^\ufeff/, '');
}
