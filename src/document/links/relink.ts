import { slices } from '../../base/collections.js';
import { hasCode } from '../../base/errors.js';
import { dottedName, type Fields, scalarsOf } from '../header/fields.js';
import { Header } from '../header/header.js';
import { findSections, type Sections } from '../header/sections.js';
import { withReplacements } from '../header/syntax.js';
import { locateLinks } from '../markdown/locate.js';
import { type Prose, readProse } from '../markdown/prose.js';
import { lineEnding } from '../text.js';
import { Duties } from './duties.js';
import { linksInField } from './header-links.js';
import { type LocatedLink, type Sought, targetOf, type WrittenLink } from './link.js';
import type { Relocation } from './relocation.js';
import { isReached, type LinkResolver } from './resolver.js';
import { destinationOf, respellings } from './spelling.js';

const LINKS_AT_ONCE = 5000;

export interface Relinked {
  text: string;
  /** Of the new body. */
  prose: Prose;
  /** The dotted names of the fields that were rewritten. */
  fields: string[];
  /** The destinations, as written, of the links that no longer reach what they did. */
  lost: string[];
}

/** Rewrites documents so that after a move each link reaches what it reached before. */
export class Relinker {
  private readonly duties: Duties;

  constructor(
    private readonly relocation: Relocation,
    private readonly before: LinkResolver,
    private readonly after: LinkResolver,
    /** Whether a field holds ids, in a document with this header. */
    private readonly isRef: (header: Fields, field: string) => boolean = () => false,
  ) {
    this.duties = new Duties(relocation, before, after);
  }

  /** The keys of the documents, among those that stay in their place, whose links must be rewritten. */
  async affected(links: readonly Sought[]): Promise<Set<string>> {
    await Promise.all([this.before.load(links), this.after.load(links)]);
    const staying = links.filter(({ source }) => !this.relocation.moves(source));
    return new Set(
      staying.filter((link) => !this.duties.fulfils(link, this.duties.of(link))).map(({ source }) => source),
    );
  }

  /** Changes no byte but those of destinations. */
  async relink(text: string, oldKey: string): Promise<Relinked> {
    const newKey = this.relocation.newPlace(oldKey);
    const sections = findSections(text) ?? { bom: '', open: '', header: '', close: '', body: text };
    const header = readableHeader(sections);
    const fields = header?.fields ?? {};
    const linksIn = (field: string, value: string) => linksInField(field, value, this.isRef(fields, field));
    const inHeader = scalarsOf(fields).flatMap(([field, value]) => linksIn(field, value));
    const inBody = locateLinks(sections.body);
    const { spellings, seen, lost } = await this.respell([...inHeader, ...inBody], oldKey, newKey);
    const replacementsFor = (links: readonly LocatedLink[]) =>
      links.flatMap((link) => {
        const spelling = spellings.get(identityOf(link));
        return spelling === undefined
          ? []
          : { start: link.start, end: link.start + link.written.length, text: spelling };
      });

    const rewritten = inHeader.filter((link) => spellings.has(identityOf(link)));
    let newHeader = sections.header;
    try {
      if (header && rewritten.length > 0)
        newHeader = header.withReplacedTexts(
          (value, path) => replacementsFor(linksIn(dottedName(path), value)),
          lineEnding(text),
        );
    } catch (error) {
      if (!hasCode(error, 'USAGE')) throw error;
      lost.push(...rewritten.splice(0).map(({ written }) => written));
    }
    const body = withReplacements(sections.body, replacementsFor(inBody));
    const prose = readProse(body);
    lost.push(...(await this.strays(prose.links, seen, oldKey)));
    return {
      text: sections.bom + sections.open + newHeader + sections.close + body,
      prose,
      fields: [...new Set(rewritten.flatMap(({ field }) => field ?? []))],
      lost: [...new Set(lost)],
    };
  }

  /** The new spelling of each destination that needs one, by its `identityOf`. */
  private async respell(located: readonly LocatedLink[], oldKey: string, newKey: string) {
    const spellings = new Map<string, string>();
    /** The destinations that the new text will have, with their syntax. */
    const seen = new Set<string>();
    const lost: string[] = [];
    for (const links of slices([...new Map(located.map((link) => [identityOf(link), link])).values()], LINKS_AT_ONCE)) {
      const broken = await this.brokenAmong(links, oldKey, newKey);
      await this.after.load(broken.flatMap(({ tries }) => tries.map(({ sought }) => sought)));
      for (const { link, duty, tries } of broken) {
        const good = tries.find(({ sought }) => this.duties.fulfils(sought, duty));
        if (good) spellings.set(identityOf(link), good.written);
        else lost.push(link.written);
      }
      for (const link of links)
        seen.add(
          `${link.syntax} ${destinationOf({ ...link, written: spellings.get(identityOf(link)) ?? link.written })}`,
        );
    }
    return { spellings, seen, lost };
  }

  /** The links that would no longer do their duty as they are written, each with the spellings to try. */
  private async brokenAmong(links: readonly LocatedLink[], oldKey: string, newKey: string) {
    const paths = links.flatMap((link) => {
      const [old, unchanged] = [oldKey, newKey].flatMap((key) => soughtFrom(key, link));
      return old && unchanged ? { link, old, unchanged } : [];
    });
    await Promise.all([
      this.before.load(paths.map(({ old }) => old)),
      this.after.load(paths.map(({ unchanged }) => unchanged)),
    ]);
    return paths.flatMap(({ link, old, unchanged }) => {
      const duty = this.duties.of(old);
      if (!duty || (link.isMention && !isReached(duty.from)) || this.duties.fulfils(unchanged, duty)) return [];
      const tries = respellings({ link, newKey, ...duty }).flatMap((written) =>
        soughtFrom(newKey, { ...link, written }).map((sought) => ({ written, sought })),
      );
      return { link, duty, tries };
    });
  }

  /** A link of the new body that was not found in the old one, in a form too odd to locate, has not been rewritten. */
  private async strays(links: readonly WrittenLink[], seen: ReadonlySet<string>, oldKey: string): Promise<string[]> {
    const newKey = this.relocation.newPlace(oldKey);
    const strays = [];
    for (const link of links) {
      if (seen.has(`${link.syntax} ${link.destination}`)) continue;
      const [old, now] = [oldKey, newKey].flatMap((key) => soughtFrom(key, link));
      if (!old || !now) continue;
      await Promise.all([this.before.load([old]), this.after.load([now])]);
      if (!this.duties.fulfils(now, this.duties.of(old))) strays.push(link.destination);
    }
    return strays;
  }
}

/** Equal for links that get the same new spelling. */
function identityOf({ syntax, written, isMention = false, isUnquoted = false }: LocatedLink): string {
  return `${syntax} ${isMention} ${isUnquoted} ${written}`;
}

/** None for a URL. */
function soughtFrom(source: string, link: LocatedLink | WrittenLink): Sought[] {
  const target = targetOf(source, 'written' in link ? { syntax: link.syntax, destination: destinationOf(link) } : link);
  return target ? [{ form: target.form, path: target.path, source }] : [];
}

function readableHeader(sections: Sections): Header | undefined {
  try {
    return new Header(sections);
  } catch (error) {
    // Its links are not known to anything else either.
    if (hasCode(error, 'USAGE')) return undefined;
    throw error;
  }
}
