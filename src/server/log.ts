import type { IncomingMessage, ServerResponse } from 'node:http';

let latest = { at: 0, text: '' };

/** Requests come many to a millisecond, and formatting a date is slow. */
function timestamp(at: number): string {
  if (at !== latest.at) latest = { at, text: new Date(at).toISOString() };
  return latest.text;
}

/** The query is left out and anything like a token is masked, since people put tokens in both. */
export function logLine({ method, url = '' }: IncomingMessage, response: ServerResponse, startedAt: number): string {
  const path = (url.split('?', 1)[0] ?? '')
    .replace(/[^!-~]/g, '?')
    .replace(/sheaf(?:_|%5f)[0-9a-f]{16}[\w%]*/gi, 'sheaf_...');
  const status = response.writableFinished ? response.statusCode : 'aborted';
  return `${timestamp(startedAt)} ${method} ${path} ${status} ${Date.now() - startedAt}ms\n`;
}
