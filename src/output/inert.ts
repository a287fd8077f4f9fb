/* eslint-disable no-control-regex */

/** Stored text must not drive a terminal, so what could is shown as its code. */
function shown(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Tabs and line endings stay. */
export function inertLines(text: string): string {
  return text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)/g, shown);
}

/** On one line. */
export function inertLine(text: string): string {
  return text.replace(/[\t\r\n]+/g, ' ').replace(/[\0-\x1f\x7f-\x9f]/g, shown);
}

/** JSON has escapes for the other control characters already. It still reads as the same value. */
export function inertJson(json: string): string {
  return json.replace(/[\x7f-\x9f]/g, shown);
}
