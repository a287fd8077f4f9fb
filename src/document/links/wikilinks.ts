/** `[[Name#Heading|text]]`, or with a `!` before it an embed. */
export interface Wikilink {
  syntax: 'wiki' | 'embed';
  /** Empty for a place in the same document. */
  destination: string;
  heading: string;
  /** What follows `|`, or else all that the brackets hold. */
  text: string;
  /** Where the destination is written. */
  start: number;
  /** After the last bracket. */
  end: number;
}

const WIKILINK = /(!?\[\[ *)([^[\]\n]{1,2048})\]\]/y;
/** `[[1]](url)` is a Markdown link whose text has brackets. */
const MARKDOWN_DESTINATION = /\((?:<|\S{0,2048}(?:\)| +["']))/y;

export function wikilinkAt(text: string, offset: number): Wikilink | undefined {
  WIKILINK.lastIndex = offset;
  const [whole, opening = '', inner = ''] = WIKILINK.exec(text) ?? [];
  if (whole === undefined || inner.trim() === '') return undefined;
  const end = offset + whole.length;
  MARKDOWN_DESTINATION.lastIndex = end;
  if (MARKDOWN_DESTINATION.test(text)) return undefined;
  // In a table the bar needs a backslash, which people then keep elsewhere too.
  const [, place = '', label] = /^([^|]*?)(?:\\?\|(.*))?$/s.exec(inner) ?? [];
  const [destination = '', ...headings] = place.split('#');
  return {
    syntax: opening.startsWith('!') ? 'embed' : 'wiki',
    destination: destination.trimEnd(),
    heading: headings.at(-1)?.trim() ?? '',
    text: label?.trim() || place.trim(),
    start: offset + opening.length,
    end,
  };
}

/** Those in text that is not Markdown, such as a field's value. */
export function wikilinksIn(text: string): Wikilink[] {
  return Array.from(text.matchAll(/!?\[\[(?!\[)/g), ({ index }) => wikilinkAt(text, index) ?? []).flat();
}
