import { resolve } from 'node:path';
import { usage } from '../base/errors.js';
import { hasControlCharacter } from '../document/keys.js';

/** Text without the credentials of any URL in it. Over HTTP a bare user name or a query may be a token too. */
export function redact(text: string): string {
  return text
    .replace(/\b([a-z][a-z\d+.-]{0,30}:\/\/[^\s/:]*):\S*@/gi, '$1@')
    .replace(/\b(https?|ftps?):\/\/[^\s/]*@/gi, '$1://')
    .replace(/\b(https?:\/\/[^\s?]*)\?[^\s']*/gi, '$1');
}

/** A path becomes absolute, as Git would make it, since Git runs in another folder. */
export function absoluteRemote(url: string, from: string): string {
  return /^[^/]+:/.test(url) ? url : resolve(from, url);
}

export function checkRemote(url: string): string {
  if (url === '' || url.startsWith('-') || hasControlCharacter(url) || /^(?:ext|fd)::/i.test(url)) {
    throw usage('the remote must be a Git URL or a path');
  }
  // A space would end the URL for `redact`, and leave the rest of a password in view.
  if (/^https?:\/\/.*\s/i.test(url)) throw usage('the URL has a space in it; write that as %20');
  return url;
}

/** The rules of `git check-ref-format`. */
export function checkBranch(branch: string): string {
  const refused = /^$|^[-/]|^@$|^HEAD$|[ ~^:?*[\\]|\.\.|@\{|\/\/|(?:^|\/)\.|\.lock(?:\/|$)|[./]$/;
  if (refused.test(branch) || hasControlCharacter(branch))
    throw usage(`${JSON.stringify(branch)} is not a valid branch name`);
  return branch;
}
