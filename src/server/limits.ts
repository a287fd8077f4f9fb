const MIB = 1024 * 1024;

/** Past any of these, a request is refused or its connection closed. Limits on JSON are in `json-forms.ts`. */
export const MAX_HEADER_BYTES = 16 * 1024;
export const HEADERS_TIMEOUT_MS = 10_000;
export const KEEP_ALIVE_MS = 5_000;
export const MAX_CONNECTIONS = 8192;
export const MAX_PIPELINED_REQUESTS = 128;
/** How long a body that nobody asked for may go on arriving, so that its sender gets to read the answer. */
export const UNWANTED_BODY_MS = 1000;

/** A body or a reply over this size waits in a file, and not in memory. */
export const MOST_BYTES_IN_MEMORY = MIB;
/** A request up to this size is parsed so quickly that it may share a thread with others. */
export const SHORT_BODY_BYTES = 64 * 1024;

/** The memory for all requests under way. One token may take half of it. */
export const MEMORY_FOR_REQUESTS = 256 * MIB;
/** What a request counts for by itself, and the most that a body or a reply adds: the buffers of a stream. */
export const MEMORY_OF_REQUEST = 64 * 1024;
export const MEMORY_OF_STREAM = 3 * MIB;

/** Parsing a body over this size takes so much memory that such requests take turns. */
export const HEAVY_BODY_BYTES = 8 * MIB;

/** Threads for reads and long work. Neither one token nor slow operations may keep them all busy. */
export const POOL_THREADS = 4;
export const THREAD_HEAP_MIB = 1024;
/** The thread that speaks HTTP reads this many objects at a time. */
export const READS_AT_ONCE = 64;
/** It parses a document up to this size itself, which is quicker than asking a thread. */
export const SMALL_DOCUMENT_BYTES = 8 * 1024;

/** How long a transfer may stand still: twice the server's `--timeout`, so a minute by default. */
export function idleTimeoutMs(timeoutMs: number): number {
  return Math.max(2 * timeoutMs, HEADERS_TIMEOUT_MS);
}
