import { styleText } from 'node:util';
import { inertLine, inertLines } from './inert.js';

type Style = Parameters<typeof styleText>[0];

export type LogEntry = {
  revision: number;
  timestamp: string;
  actor: string;
  command: string;
  message: string | null;
  keys: string[];
  /** These two only where the changes came from another clone. */
  actors?: string[];
  made_at?: string;
  patch?: string;
};

const MOST_KEYS_SHOWN = 20;
const LINE_STYLES: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan', '#': 'bold' };

function painted(style: Style | undefined, text: string): string {
  return style ? styleText(style, text, { validateStream: false }) : text;
}

/** A diff for a terminal, which its text cannot drive. */
export function shownDiff(diff: string, inColour: boolean): string {
  if (!inColour) return inertLines(diff);
  let isInHeader = false;
  return inertLines(diff).replace(/[^\n]+/g, (line) => {
    isInHeader = line.startsWith('diff ') || (isInHeader && !line.startsWith('@@'));
    return painted(isInHeader ? 'bold' : LINE_STYLES[line.charAt(0)], line);
  });
}

function localTime(iso: string): string {
  const [day, month, date, year, time, zone = ''] = new Date(iso).toString().split(' ');
  return `${day} ${month} ${Number(date)} ${time} ${year} ${zone.replace('GMT', '')}`;
}

/** One write, laid out as Git lays out a commit. */
export function shownLogEntry(entry: LogEntry, inColour: boolean): string {
  const { revision, timestamp, actor, actors = [actor], made_at, command, message, keys, patch } = entry;
  const more = keys.length - MOST_KEYS_SHOWN;
  const names = [...keys.slice(0, MOST_KEYS_SHOWN), ...(more > 0 ? [`and ${more} more`] : [])];
  return [
    painted(inColour ? 'yellow' : undefined, `revision ${revision} (${command})`),
    `Author: ${inertLine(actors.join(', '))}`,
    `Date:   ${localTime(made_at ?? timestamp)}`,
    ...(made_at !== undefined && command === 'sync' ? [`Synced: ${localTime(timestamp)}`] : []),
    '',
    ...(message === null ? [] : [...message.split(/\r?\n/).map((line) => `    ${inertLine(line)}`), '']),
    patch ? shownDiff(patch, inColour) : names.map((name) => ` ${inertLine(name)}\n`).join(''),
    '',
  ].join('\n');
}
