import { lineEnding } from '../../text.js';
import type { Span } from '../syntax.js';

/** An item of a collection as it is to be: one that stays, by its position, or the text of a new one. */
export type NewItem = number | string;

/** What follows an item up to the end of its line, where it ends one: a comma, then a comment. */
const AFTER_ITEM = /([ \t]*,)?([ \t]*(?:#[^\r\n]*)?(?=\r?\n))?/y;

/**
 * The text of an array or an inline table with other items. Those that stay keep their spelling and their comments, and
 * new ones are spaced like the last.
 */
export function rearranged(source: string, whole: Span, items: readonly Span[], wanted: readonly NewItem[]): string {
  let position = whole.start + 1;
  const parts = items.map(({ start, end }) => {
    AFTER_ITEM.lastIndex = end;
    const [after = '', comma, comment = ''] = AFTER_ITEM.exec(source) ?? [];
    // A comma may also open the next line.
    const before = source.slice(position, start).replace(/^(\s*),/, '$1');
    position = end + after.length;
    return { before, text: source.slice(start, end), hasComma: comma !== undefined, comment };
  });
  const [first] = parts;
  const last = parts.at(-1);
  const gap = /\r?\n[ \t]*$/.exec(last?.before ?? '')?.[0] ?? (parts.length > 1 ? (last?.before ?? '') : ' ');
  const pieces = wanted.map((item, at) => {
    const part = typeof item === 'number' ? parts[item] : undefined;
    const own = part && (item !== 0 || part.before.includes('\n')) ? part.before : gap;
    const before = at === 0 && !own.includes('\n') ? (first?.before.replace(/#.*/g, '') ?? '') : own;
    const comma = at < wanted.length - 1 || last?.hasComma ? ',' : '';
    return before + (part?.text ?? String(item)) + comma + (part?.comment ?? '');
  });
  // Comments on lines of their own stay, also where the item below them goes.
  const orphans = parts.flatMap(({ before }, at) =>
    before.includes('#') && !wanted.includes(at) ? before.trimEnd() : [],
  );
  const closing = source.slice(position, whole.end);
  const endsInComment = orphans.length > 0 || /#/.test(parts[Number(wanted.at(-1))]?.comment ?? '');
  const lineBreak = endsInComment && !/^\r?\n/.test(closing) ? lineEnding(source) : '';
  return source.charAt(whole.start) + pieces.join('') + orphans.join('') + lineBreak + closing;
}
