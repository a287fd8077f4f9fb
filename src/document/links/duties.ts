import { sameObject } from '../keys.js';
import { isIndexPage, ROOT, type Sought } from './link.js';
import { placesOf, withoutSlash } from './places.js';
import type { Relocation } from './relocation.js';
import { isReached, type LinkResolver, type Reach } from './resolver.js';

/** A link before a move: what it reached, and what it must reach afterwards. */
export interface Duty {
  from: Reach;
  to: string;
}

/** Says what a move must keep of each link, and whether a spelling does. Its caller loads the links into the resolvers. */
export class Duties {
  constructor(
    private readonly relocation: Relocation,
    private readonly before: LinkResolver,
    private readonly after: LinkResolver,
  ) {}

  /** Undefined where the link is free to reach anything: it is a name that nothing has, or no link at all. */
  of(link: Sought): Duty | undefined {
    const from = this.before.reach(link);
    if (!from) return undefined;
    if (isReached(from)) return { from, to: this.relocation.newPlace(from.to) };
    const { form, path, source } = link;
    const isPath =
      ['document', 'relative', 'rooted', 'page'].includes(form) || (form === 'resource' && path.startsWith('.'));
    if (!isPath) return undefined;
    // A broken link keeps its place, or within a moved folder moves along.
    const movesAlong = this.relocation.isFolder && form !== 'rooted' && this.relocation.moves(source);
    return { from, to: movesAlong ? this.relocation.newPlace(from.to) : from.to };
  }

  /** `link` is as it will be after the move. */
  fulfils(link: Sought, duty: Duty | undefined): boolean {
    if (!duty) return true;
    const { from, to } = duty;
    if (!isReached(from)) return sameObject(placesOf(link)[0]?.path ?? '', to);
    const reach = this.after.reach(link);
    if (reach?.state !== from.state || !sameObject(withoutSlash(reach.to), withoutSlash(to))) return false;
    const keepsIndex = from.index === undefined || reach.index !== undefined || reach.to === ROOT;
    return keepsIndex && this.keepsStart(link, from, reach);
  }

  /** Sheaf tries several starts for a path, and the tool that it was written for may try only the one that it had. */
  private keepsStart({ source }: Sought, { start: old }: Reach, { start }: Reach): boolean {
    if (!old || old.base === 'root' || (old.base === 'page' && isIndexPage(source))) return true;
    if (old.base !== 'site') return start?.base === old.base;
    return (start?.site === '' ? ROOT : start?.site) === (this.relocation.newPlace(old.site ?? '') || ROOT);
  }
}
