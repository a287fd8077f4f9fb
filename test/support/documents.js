import { syntaxOf } from '../../src/document/header/header.ts';
import { splitSections } from '../../src/document/header/sections.ts';
import { linksFrom } from '../../src/document/links/link.ts';
import { Relinker } from '../../src/document/links/relink.ts';
import { Relocation, withArrivals } from '../../src/document/links/relocation.ts';
import { LinkResolver } from '../../src/document/links/resolver.ts';
import { readProse } from '../../src/document/markdown/prose.ts';
import { renderHtml } from '../../src/document/markdown/render.ts';

/** A document's sections and its fields. It throws where the header has any fault. */
export function parseText(text) {
  const sections = splitSections(text);
  return { ...sections, fields: syntaxOf(sections).parse(sections.header).fields };
}

const none = () => Promise.resolve([]);
const resolverAmong = (keys) => new LinkResolver(withArrivals({ existing: none, named: none, folders: none }, keys));

/** The links of a body that is stored as `a.md`. */
export const linksOf = (body) => [...linksFrom('a.md', readProse(body).links)];

/** A body that is stored as `a.md`, once the one other key has moved. */
export async function afterMove(body, from, to) {
  const relinker = new Relinker(new Relocation(from, to), resolverAmong([from]), resolverAmong([to]));
  return (await relinker.relink(body, 'a.md')).text;
}

/** A body that is stored as `a.md` beside these keys, as HTML. */
export const rendered = (body, keys = []) => renderHtml('a.md', body, resolverAmong(keys));
