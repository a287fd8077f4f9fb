import type { Diff } from '../../protocol/envelope.js';
import type { Row } from '../schema.js';
import type { Head } from '../snapshot.js';
import type { Content } from './staging.js';

/** Who made a write, and how. */
export type Authorship = Pick<Row<'revisions'>, 'actor' | 'label' | 'command' | 'trace_id'> & { message?: string };

/** What is known of a change that was made in another clone. */
export interface Credit {
  /** Who made the last part of it. */
  author?: string;
  /** Who else had a hand in it. */
  others?: readonly string[];
  madeAt?: string;
  message?: string;
}

export interface Provenance extends Credit {
  /** The key that this one was moved from, or to. */
  moved?: string;
  /** A removal that ends the key's history: only followers of changes still see it. */
  purged?: boolean;
}

export interface Change extends Provenance {
  key: string;
  before: Head | undefined;
  after: Head | undefined;
  /** The bytes of `after`, readable even if the write is taken back. */
  content?: Content;
}

type Action = 'created' | 'updated' | 'deleted';

export function actionOf({ before, after }: Change): Action {
  if (!after) return 'deleted';
  return before ? 'updated' : 'created';
}

export function diffOf(changes: readonly Change[]): Diff {
  const keys = (wanted: Action) => changes.filter((change) => actionOf(change) === wanted).map(({ key }) => key);
  return { added: keys('created'), changed: keys('updated'), deleted: keys('deleted') };
}

export function historyRow(change: Change, revision: number): Row<'history'> {
  const { key, after, author = null, others, moved = null, madeAt = null, message = null } = change;
  return {
    key,
    revision,
    action: change.purged ? 'purged' : actionOf(change),
    version: after?.version ?? null,
    content_type: after?.content_type ?? null,
    author,
    moved,
    others: others?.length ? JSON.stringify(others) : null,
    made_at: madeAt,
    message,
  };
}
