import { overLimit, type SheafError } from '../../base/errors.js';
import { MAX_DEPTH } from './fields.js';

export const MAX_HEADER_BYTES = 256 * 1024;
export const MAX_NODES = 10_000;

export function headerOver(size: string, limit: string, max: number): SheafError {
  return overLimit(`the frontmatter is over the limit of ${size}`, limit, max);
}

export function tooManyNodes(): SheafError {
  return headerOver('10,000 nodes', 'frontmatter_nodes', MAX_NODES);
}

export function tooDeep(): SheafError {
  return headerOver('64 levels of nesting', 'frontmatter_depth', MAX_DEPTH);
}

/** A copy of a header that is within the limit of size. Each value cut from a slice would keep the whole document in memory. */
export function checkedCopy(slice: string): string {
  if (Buffer.byteLength(slice) > MAX_HEADER_BYTES) throw headerOver('256 KiB', 'frontmatter_bytes', MAX_HEADER_BYTES);
  return Buffer.from(slice, 'utf16le').toString('utf16le');
}
