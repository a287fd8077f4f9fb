/** An address in an attribute, and the `alt` or `title` of its element. */
export interface HtmlLink {
  start: number;
  written: string;
  text: string;
}

/** As a pattern: the attributes that hold addresses. */
export const LINK_ATTRIBUTES = '(?:href|src|srcset|poster)';
const LINK_ATTRIBUTE = new RegExp(`^${LINK_ATTRIBUTES}$`);

/** A comment, or the name of an opening tag. */
const OPENING = /<!--[^]*?(?:-->|$)|<([a-z][\w.:-]*)/gi;
const ATTRIBUTE = /(\s+([^\s"'<>/=]+))(?:(\s*=\s*)(?:"([^"]*)"|'([^']*)'|([^\s"'>]+)))?/y;
/** What these hold is no HTML. */
const RAW_TEXT = /^(?:script|style|textarea)$/i;

export function htmlLinks(html: string): HtmlLink[] {
  const links: HtmlLink[] = [];
  const opening = new RegExp(OPENING);
  for (let tag = opening.exec(html); tag; tag = opening.exec(html)) {
    const [, element] = tag;
    if (element === undefined) continue;
    const { values, end } = attributesAt(html, opening.lastIndex);
    const text = (values.get('alt') ?? values.get('title'))?.written ?? '';
    for (const [name, value] of values) {
      for (const { start, written } of addressesIn(name, value.written))
        links.push({ start: value.start + start, written, text });
    }
    opening.lastIndex = RAW_TEXT.test(element) ? closingTag(html, element, end) : end;
  }
  return links;
}

/** An address, and then commas alone or what describes it, such as `2x`. */
const SRCSET_ITEM = /([^\s,](?:\S*[^\s,])?)(?:,+|[^,]*)/g;

/** The addresses in an attribute's value, with their offsets in it. */
export function addressesIn(name: string, value: string): { start: number; written: string }[] {
  if (name !== 'srcset') return LINK_ATTRIBUTE.test(name) ? [{ start: 0, written: value }] : [];
  return Array.from(value.matchAll(SRCSET_ITEM), ({ 1: written = '', index }) => ({ start: index, written }));
}

const VERBATIM = /<!--[^]*?(?:-->|$)|<(pre|code|script|style|textarea)(?=[\s>])[^]*?(?:<\/\1>|$)/gi;

/** HTML with spaces in place of its comments and its code, so that the rest keeps its offsets. */
export function withoutVerbatimText(html: string): string {
  return html.replace(VERBATIM, (verbatim) => ' '.repeat(verbatim.length));
}

function attributesAt(html: string, offset: number) {
  const values = new Map<string, { start: number; written: string }>();
  let end = offset;
  ATTRIBUTE.lastIndex = offset;
  for (let match = ATTRIBUTE.exec(html); match; match = ATTRIBUTE.exec(html)) {
    const [, lead = '', name = '', equals = '', double, single, bare] = match;
    const start = end + lead.length + equals.length + (bare === undefined ? 1 : 0);
    if (equals !== '') values.set(name.toLowerCase(), { start, written: double ?? single ?? bare ?? '' });
    end = ATTRIBUTE.lastIndex;
  }
  return { values, end };
}

function closingTag(html: string, element: string, offset: number): number {
  const closing = new RegExp(`</${element}`, 'gi');
  closing.lastIndex = offset;
  return closing.exec(html)?.index ?? html.length;
}
