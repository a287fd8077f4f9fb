import type { IncomingMessage, ServerResponse } from 'node:http';
import { inertJson } from '../output/inert.js';

let latest = { at: 0, text: '' };

/** Requests come many to a millisecond, and formatting a date is slow. */
function timestamp(at: number): string {
  if (at !== latest.at) latest = { at, text: new Date(at).toISOString() };
  return latest.text;
}

/** Who made a request, and about what, as far as that is known. */
export interface Subject {
  member?: string;
  /** The id, which is no secret. */
  token?: string;
  key?: string;
}

const subjects = new WeakMap<ServerResponse, Subject>();

/** What the log will say of a response. */
export function subjectOf(response: ServerResponse): Subject {
  const subject = subjects.get(response) ?? {};
  subjects.set(response, subject);
  return subject;
}

const masked = (text: string) => text.replace(/sheaf(?:_|%5f)[0-9a-f]{16}[\w%]*/gi, 'sheaf_...');

function field(name: string, value: string | undefined): string {
  if (value === undefined) return '';
  return ` ${name}=${/^[\w./@-]+$/.test(value) ? masked(value) : inertJson(JSON.stringify(masked(value)))}`;
}

/** The query is left out and anything like a token is masked, since people put tokens in both. */
export function logLine({ method, url = '' }: IncomingMessage, response: ServerResponse, startedAt: number): string {
  const path = masked((url.split('?', 1)[0] ?? '').replace(/[^!-~]/g, '?'));
  const status = response.writableFinished ? response.statusCode : 'aborted';
  const { member, token, key } = subjectOf(response);
  const about = field('member', member) + field('token', token) + field('key', key);
  return `${timestamp(startedAt)} ${method} ${path} ${status} ${Date.now() - startedAt}ms${about}\n`;
}
