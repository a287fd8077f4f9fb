import { lstatSync, rmSync } from 'node:fs';

const unfinished = new Set<string>();
let onFirstFile: (() => void) | undefined;

function remove(path: string): void {
  // Most have been renamed by now, and finding that out by an error is slow.
  if (lstatSync(path, { throwIfNoEntry: false })) rmSync(path, { recursive: true, force: true });
  unfinished.delete(path);
}

/** Notes a temporary file or folder that an interrupt must not leave behind. Returns the function that removes it. */
export function trackUnfinished(path: string): () => void {
  onFirstFile?.();
  onFirstFile = undefined;
  unfinished.add(path);
  return () => remove(path);
}

/** Lets the owner of the process put off listening for signals until there is something to remove. */
export function beforeFirstUnfinished(listen: () => void): void {
  onFirstFile = listen;
}

export function removeUnfinished(): void {
  for (const path of unfinished) remove(path);
}
