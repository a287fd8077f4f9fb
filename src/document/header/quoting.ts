// eslint-disable-next-line no-control-regex
const UNPRINTABLE = /[\u0000-\u001f\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

export function needsEscapes(text: string): boolean {
  return text.search(UNPRINTABLE) >= 0;
}

/** Text in quotes that JSON, YAML and TOML all read alike. */
export function doubleQuoted(text: string): string {
  return JSON.stringify(text).replace(UNPRINTABLE, (raw) => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
