/** Past any of these, a request is refused or its connection closed. The limit on JSON is `MAX_JSON_BYTES`. */
export const MAX_HEADER_BYTES = 16 * 1024;
export const HEADERS_TIMEOUT_MS = 10_000;
export const KEEP_ALIVE_MS = 5_000;

/** How long a transfer may stand still: twice the server's `--timeout`, so a minute by default. */
export function idleTimeoutMs(timeoutMs: number): number {
  return Math.max(2 * timeoutMs, HEADERS_TIMEOUT_MS);
}
