import type { Term } from '../../document/search/query.js';
import { type WeightedTerm, weightOf } from '../../document/search/ranking.js';
import type { Snapshot } from '../snapshot.js';
import { selectedIds } from './documents.js';
import { conditionsOnId, type Selection } from './filters.js';
import { countWhere, startsWith } from './fragments.js';

/** A search of the full-text index, within a selection. Its order is rough, and the caller refines it. */
export interface IndexSearch {
  /** Each weight rests only on the documents that the caller may see. */
  terms: WeightedTerm[];
  withAll(limit: number): Promise<{ ids: string[]; count: number }>;
  withAny(limit: number): Promise<string[]>;
}

export async function searchIndex(
  snapshot: Snapshot,
  terms: readonly Term[],
  selection: Selection,
  scope: string,
): Promise<IndexSearch> {
  const { backend, sql } = snapshot;
  const worded = terms.filter(({ phrases }) => phrases.length > 0);
  if (worded.length === 0) {
    const withAll = async () => {
      const { ids } = await selectedIds(snapshot, selection);
      return { ids, count: ids.length };
    };
    return { terms: terms.map((term) => ({ ...term, weight: 1 })), withAll, withAny: () => Promise.resolve([]) };
  }
  const [index, filters] = await Promise.all([backend.search.lookUp(sql, worded), conditionsOnId(snapshot, selection)]);
  const visible = startsWith('id', scope);
  // A lone term has nothing to be weighed against.
  const [holders, documents] =
    worded.length === 1 ? [[1], 2] : await Promise.all([index.counts(visible), countWhere(sql, 'documents', visible)]);
  const weights = holders.map((count) => weightOf(count, documents));
  const query = { filters, isolated: scope !== '' };
  return {
    terms: terms.map((term) => ({ ...term, weight: weights[worded.indexOf(term)] ?? 0 })),
    withAll: (limit) => index.find({ ...query, needs: 'all', weights, limit }),
    async withAny(limit) {
      const withAny = async (some: readonly number[]) =>
        some.some(Boolean) ? (await index.find({ ...query, needs: 'any', weights: some, limit })).ids : [];
      // Words that most documents have take the most time and say the least, so the others are tried alone first.
      const telling = weights.map((weight, at) => ((holders[at] ?? 0) > documents / 2 ? 0 : weight));
      const ids = await withAny(telling);
      return ids.length < limit && telling.includes(0) ? withAny(weights) : ids;
    },
  };
}
