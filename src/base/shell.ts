/** Joins words into a line that a POSIX shell splits into exactly those words. */
export function shellCommand(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : quote(word))).join(' ');
}

function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** An id or a path, spelled so that it is not taken for a flag. */
export function operand(path: string): string {
  return path.startsWith('-') ? `./${path}` : path;
}
