/** Digits and lower-case letters. They tell things apart and guard nothing, so no secure generator is loaded for them. */
export function randomText(length: number): string {
  return Array.from({ length }, () => Math.floor(Math.random() * 32).toString(32)).join('');
}
