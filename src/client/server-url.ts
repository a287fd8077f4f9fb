import { SheafError, usage } from '../base/errors.js';

/** As a parsed URL spells it, which has only one form for each address. */
const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1])$/;

/** The address of a server to which a token may be sent. */
export function parseServerUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol) || url.username || url.password || url.search) {
    throw usage(
      'the remote must be an http:// or https:// URL with no credentials or query; a token comes from SHEAF_TOKEN or login',
    );
  }
  if (url.protocol === 'http:' && !LOOPBACK.test(url.hostname)) {
    const message = `a token is never sent over plain HTTP beyond loopback; reach ${url.host} over https://`;
    throw new SheafError('FORBIDDEN', message, { details: { reason: 'plain_http' } });
  }
  return url;
}
