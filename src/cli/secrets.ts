import { redact } from '../git/remote-url.js';

/** Typed text as an error may repeat it: with no password of a URL, and no secret of a token. */
export function withoutSecrets(text: string): string {
  return redact(text).replace(/(sheaf_[0-9a-f]+_[0-9a-f]+_)[0-9a-f]+/g, '$1...');
}
