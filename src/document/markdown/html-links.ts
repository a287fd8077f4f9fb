/** The value of an `href` or a `src`, and the `alt` or `title` of its element. */
export interface HtmlLink {
  start: number;
  written: string;
  text: string;
}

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
    for (const [name, value] of values) if (name === 'href' || name === 'src') links.push({ ...value, text });
    opening.lastIndex = RAW_TEXT.test(element) ? closingTag(html, element, end) : end;
  }
  return links;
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
