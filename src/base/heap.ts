import { setFlagsFromString } from 'node:v8';

let mayTune = false;

/** For a process that is Sheaf's own. One that uses the library keeps its settings. */
export function allowHeapTuning(): void {
  mayTune = true;
}

/** V8 lets garbage grow to several times what is in use, which is too much once a huge document is. */
export function collectGarbageSooner(): void {
  if (mayTune) setFlagsFromString('--heap-growing-percent=20');
}
