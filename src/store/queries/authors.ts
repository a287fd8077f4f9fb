import type { Row } from '../schema.js';
import { fragment } from './fragments.js';

/** These bring in what others have made, so whoever runs them is the author of none of it. */
export const CARRYING_COMMANDS = ['sync', 'clone', 'checkout'];

/** Who made a change that is selected as `h`, beside its revision as `r`. */
export const ACTOR_COLUMN = 'coalesce(h.author, r.actor) AS actor';

/** A condition on `r`. */
export const IS_OWN_WORK = `r.command NOT IN (${CARRYING_COMMANDS.map((command) => `'${command}'`).join(', ')})`;

/** A condition on `h`. */
export const amongOthers = (actor: string) =>
  fragment("h.others IS NOT NULL AND replace(h.others, ?, '') <> h.others", JSON.stringify(actor));

/** A condition on `h` and `r`: the actor had a hand in the change. */
export function madeBy(actor: string) {
  const shared = amongOthers(actor);
  return fragment(
    `h.author = ? OR (h.author IS NULL AND r.actor = ? AND ${IS_OWN_WORK}) OR (${shared.text})`,
    actor,
    actor,
    ...shared.parameters,
  );
}

/** Everybody who had a hand in a change, the last of them first. */
export function actorsOf({ actor, others }: { actor: string; others: string | null }): string[] {
  return others === null ? [actor] : [actor, ...(JSON.parse(others) as string[])];
}

/** A row as receipts show it, which has `actors` and `made_at` only for a change that came from another clone. */
export function withCredit<Shown extends { actor: string }>(row: Shown & Pick<Row<'history'>, 'others' | 'made_at'>) {
  const { others, made_at, ...shown } = row;
  return {
    ...shown,
    ...(made_at !== null && { made_at }),
    ...((others ?? made_at) !== null && { actors: actorsOf(row) }),
  };
}
