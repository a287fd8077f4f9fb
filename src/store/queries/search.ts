import { memoised } from '../../base/collections.js';
import { lazily } from '../../base/waiting.js';
import { type Term, termKey } from '../../document/search/query.js';
import { type WeightedTerm, weightOf } from '../../document/search/ranking.js';
import type { Fragment, Searcher, SearchQuery } from '../backend.js';
import type { Snapshot } from '../snapshot.js';
import { selectedIds } from './documents.js';
import { conditionsOnId, type Selection } from './filters.js';
import { countWhere, startsWith } from './fragments.js';

/** A word that has this weight is in half of all documents. */
const WEIGHT_OF_HALF = weightOf(1, 2);

/** One search of the full-text index, within a selection. Its order is rough, and the caller refines it. */
export class IndexSearch {
  private readonly searcher: Searcher;
  private readonly visible: Fragment[];
  private readonly documents = lazily(() => countWhere(this.snapshot.sql, 'documents', this.visible));
  private readonly holders = memoised(termKey, (term: Term) => this.searcher.count(term, this.visible));

  constructor(
    private readonly snapshot: Snapshot,
    private readonly selection: Selection,
    scope: string,
  ) {
    this.searcher = snapshot.backend.search.searcher(snapshot.sql);
    this.visible = startsWith('id', scope);
  }

  /** Each weight rests only on the documents that the caller may see. A lone term has nothing to be weighed against. */
  weigh(terms: readonly Term[]): Promise<WeightedTerm[]> {
    const weigh = async (term: Term) =>
      terms.length === 1 || term.phrases.length === 0 ? 1 : weightOf(await this.holders(term), await this.documents());
    return Promise.all(terms.map(async (term) => ({ ...term, weight: (term.times ?? 1) * (await weigh(term)) })));
  }

  /** Terms that are all symbols count as found in every document. */
  async withAll(terms: readonly WeightedTerm[], limit: number): Promise<{ ids: string[]; count: number }> {
    const worded = terms.filter(({ phrases }) => phrases.length > 0);
    if (worded.length > 0) return this.find(worded, 'all', limit);
    const { ids } = await selectedIds(this.snapshot, this.selection);
    return { ids, count: ids.length };
  }

  async withAny(terms: readonly WeightedTerm[], limit: number): Promise<string[]> {
    // Words that most documents have take the most time and say the least, so the others are tried alone first.
    const telling = terms.filter(({ weight }) => weight >= WEIGHT_OF_HALF);
    const ids = telling.length === 0 ? [] : (await this.find(telling, 'any', limit)).ids;
    return ids.length < limit && telling.length < terms.length ? (await this.find(terms, 'any', limit)).ids : ids;
  }

  private async find(terms: readonly WeightedTerm[], needs: SearchQuery['needs'], limit: number) {
    const filters = await conditionsOnId(this.snapshot, this.selection);
    return this.searcher.find({ terms, needs, filters, isolated: this.visible.length > 0, limit });
  }
}
