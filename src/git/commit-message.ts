import { randomBytes } from 'node:crypto';
import { addTo } from '../base/collections.js';
import { isFields } from '../document/header/fields.js';
import { fixedType, isMediaType } from '../document/media-type.js';
import type { Credit } from '../store/write/changes.js';
import type { LoggedCommit } from './reading.js';

const MOST_KEYS_LISTED = 20;

/** What a commit says about a key that a file cannot. */
export interface Note {
  actor: string;
  /** Who else had a hand in the change. */
  others?: string[];
  /** When it was made. */
  time?: string;
  message?: string;
  /** The write that made the change, by which a restored backup knows its own changes. */
  trace?: string;
  type?: string;
  moved?: string;
}

export interface NotedKey extends Note {
  key: string;
  /** Only the content type changed, so no file shows the change. */
  retyped: boolean;
}

/** The random id keeps two clones from building the same commit, and both thinking that they won. */
export function formatMessage(changes: readonly NotedKey[]): string {
  const groups = new Map<string, { note: Note; keys: string[]; retyped: boolean }>();
  for (const { key, actor, others, time, message, trace, type, moved, retyped } of changes) {
    const note = { actor, others, time, message, trace, type: fixedType(key) ? undefined : type, moved };
    const name = JSON.stringify([note, retyped]);
    const group = groups.get(name) ?? { note, keys: [], retyped };
    group.keys.push(key);
    groups.set(name, group);
  }
  const [largest] = [...groups.values()]
    .filter(({ retyped }) => !retyped)
    .sort((a, b) => b.keys.length - a.keys.length);
  // A note with no keys is about every file that no other note names.
  const trailers = [...groups.values()].map((group) => {
    const keys = group === largest && group.keys.length > MOST_KEYS_LISTED ? undefined : group.keys;
    return `Sheaf-Change: ${JSON.stringify({ ...group.note, keys })}\n`;
  });
  const subject = changes.length === 1 ? `Update ${changes[0]?.key}` : `Update ${changes.length} objects`;
  return `${changes.length === 0 ? 'Start sharing' : subject}\n\nSheaf-Commit: ${randomBytes(16).toString('hex')}\n${trailers.join('')}`;
}

export function madeBySheaf({ message }: LoggedCommit): boolean {
  return /^Sheaf-Commit: /m.test(message);
}

/** Anybody who can push can write a commit, so names are cut down to one printable line. */
function printable(name: string): string {
  return name
    .replace(/[^ -~\u00a0-\uffff]/g, ' ')
    .slice(0, 1024)
    .toWellFormed();
}

function parseTrailer(json: string): (Note & { keys?: string[] })[] {
  let parsed: unknown;
  try {
    parsed = JSON.parse(json);
  } catch {
    // A message that a person has edited only loses its notes.
    return [];
  }
  if (!isFields(parsed)) return [];
  const textOf = (value: unknown) => (typeof value === 'string' ? printable(value) : undefined);
  const textsOf = (value: unknown) => (Array.isArray(value) ? value.flatMap((item) => textOf(item) ?? []) : undefined);
  const [actor, type] = [textOf(parsed.actor), textOf(parsed.type)];
  if (actor === undefined) return [];
  return [
    {
      actor,
      others: textsOf(parsed.others),
      time: isoTime(Date.parse(textOf(parsed.time) ?? '')),
      message: textOf(parsed.message),
      trace: textOf(parsed.trace),
      type: type && isMediaType(type) ? type : undefined,
      moved: textOf(parsed.moved),
      keys: textsOf(parsed.keys),
    },
  ];
}

function isoTime(milliseconds: number): string | undefined {
  const time = new Date(milliseconds);
  return Number.isNaN(time.getTime()) ? undefined : time.toISOString();
}

/** What the notes of a key, newest first, say of who made its change. */
export function creditIn(notes: readonly Note[]): Credit {
  const [latest] = notes;
  const everybody = new Set(notes.flatMap(({ actor, others = [] }) => [actor, ...others]));
  return { author: latest?.actor, others: [...everybody].slice(1), madeAt: latest?.time, message: latest?.message };
}

/** For each key, the notes of the commits that touched it, newest first. A plain Git commit's note is its author, time and subject. */
export function notesByKey(commits: readonly LoggedCommit[]): Map<string, Note[]> {
  const notes = new Map<string, Note[]>();
  const byCommit: Map<string, Note>[] = [];
  for (const commit of commits) {
    const { author, message, paths } = commit;
    const time = isoTime(commit.seconds * 1000);
    const trailers = [...message.matchAll(/^Sheaf-Change: ([^\n]*)/gm)]
      .flatMap(([, json = '']) => parseTrailer(json))
      .map((note) => ({ ...note, time: note.time ?? time }));
    const subject = madeBySheaf(commit) ? undefined : printable(message.split('\n', 1)[0] ?? '');
    const general = trailers.find(({ keys }) => !keys) ?? {
      actor: printable(author) || 'unknown',
      time,
      message: subject,
    };
    const own = new Map<string, Note>(paths.map((path) => [path.normalize('NFC'), general]));
    // A commit that was amended may name a write that it no longer holds.
    for (const { keys = [], ...note } of trailers)
      for (const key of keys) own.set(key, own.has(key) ? note : { ...note, trace: undefined });
    for (const [key, note] of own) addTo(notes, key, note);
    byCommit.push(own);
  }
  creditAcrossMoves(byCommit.reverse(), notes);
  return notes;
}

/** Whoever had a hand in a document before it moved has one in it under its new key. The commits come oldest first. */
function creditAcrossMoves(commits: readonly ReadonlyMap<string, Note>[], notes: Map<string, Note[]>): void {
  const movers = new Set(commits.flatMap((own) => [...own.values()].flatMap(({ moved }) => moved ?? [])));
  const hands = new Map<string, Set<string>>();
  for (const own of movers.size === 0 ? [] : commits) {
    const inherited = new Map([...own].map(([key, { moved }]) => [key, [...(hands.get(moved ?? '') ?? [])]]));
    for (const [key, note] of own) {
      if (!movers.has(key) && note.moved === undefined) continue;
      const others = [...(note.others ?? []), ...(inherited.get(key) ?? [])];
      hands.set(key, new Set([...(hands.get(key) ?? []), note.actor, ...others]));
      if (inherited.get(key)?.length)
        notes.set(key, notes.get(key)?.map((each) => (each === note ? { ...note, others } : each)) ?? []);
    }
  }
}
