/** Past any of these, a request is refused or its connection closed. The limit on JSON is `MAX_JSON_BYTES`. */
export const MAX_HEADER_BYTES = 16 * 1024;
export const HEADERS_TIMEOUT_MS = 10_000;
export const IDLE_TIMEOUT_MS = 60_000;
export const KEEP_ALIVE_MS = 5_000;
