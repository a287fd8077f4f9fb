import mime from 'mime';
import { isDocumentKey, ROSTER_KEY } from './keys.js';

export const DOCUMENT_TYPE = 'text/markdown';
export const ROSTER_TYPE = 'application/yaml';

/** A type, a subtype and parameters, in visible ASCII, so that it is safe as an HTTP header. */
export function isMediaType(text: string): boolean {
  return text.length <= 255 && /^[\w!#$&^.+-]+\/[\w!#$&^.+-]+(?: *;[ -~]*[!-~])?$/.test(text);
}

/** The one type that documents and the roster can have. A blob's type is its writer's choice. */
export function fixedType(key: string): string | undefined {
  if (key === ROSTER_KEY) return ROSTER_TYPE;
  return isDocumentKey(key) ? DOCUMENT_TYPE : undefined;
}

/** The type that the extension of a key stands for, if it has a known one. */
export function typeByExtension(key: string): string | undefined {
  const extension = /[^/]\.([^./]+)$/.exec(key)?.[1];
  return extension === undefined ? undefined : (mime.getType(extension) ?? undefined);
}

export function defaultType(key: string): string {
  return fixedType(key) ?? typeByExtension(key) ?? 'application/octet-stream';
}
