import { SheafError } from '../../base/errors.js';
import { claimIn } from '../claims.js';
import { fieldNamed, type Fields, itemsOf, textOf, type Value } from '../header/fields.js';
import { compareText, rankOf } from '../header/ordering.js';
import { bodyOf } from '../header/sections.js';
import { foldCase, idOf, parseId } from '../keys.js';
import { headingsIn } from '../markdown/headings.js';
import { type Kind, MEMBER } from './kind.js';
import { mayHoldNumerals, withNumbers } from './numerals.js';
import { shown, type Violation } from './violation.js';

/** One value of a field that a kind names under `refs`. */
export interface Ref {
  field: string;
  /** A document's id, or a member's name. */
  target: string;
  /** The type that it must have, or `member`. */
  wanted: string;
  /** The work waits for it. */
  blocks: boolean;
}

/** The id that a ref's value names, if it can name one. */
export function idInRef(value: Value): string | undefined {
  if (typeof value === 'object' || /^\[\[.*\]\]$/.test(textOf(value))) return undefined;
  try {
    return idOf(parseId(textOf(value)));
  } catch (error) {
    if (error instanceof SheafError) return undefined;
    throw error;
  }
}

function refValues({ refs }: Kind, fields: Fields) {
  return [...refs].flatMap(([field, wanted]) =>
    itemsOf(fieldNamed(fields, field)).map((value) => {
      const name = typeof value === 'object' || textOf(value).length > 100 ? undefined : textOf(value);
      return { field, wanted, value, target: wanted === MEMBER ? name : idInRef(value) };
    }),
  );
}

export function refsOf(kind: Kind, fields: Fields): Ref[] {
  return refValues(kind, fields).flatMap(({ field, target, wanted }) =>
    target === undefined ? [] : { field, target, wanted, blocks: field === kind.workflow?.blocked_by },
  );
}

export function refViolation(
  { field, target, wanted }: Pick<Ref, 'field' | 'target' | 'wanted'>,
  why: string,
): Violation {
  const must = wanted === MEMBER ? "a member's name" : `the id of a ${wanted}`;
  return { field, rule: 'ref', given: target, message: `${field} has ${shown(target)}, and must have ${must}${why}` };
}

/** Whether `ownViolations` needs more of a document than its fields. */
export function needsText(kind: Kind, fields: Fields): boolean {
  return kind.sections.length > 0 || mayHoldNumerals(fields);
}

/** The violations that a document's own bytes show. Whether its refs lead to the right things depends on the bundle. */
export function ownViolations(kind: Kind, fields: Fields, text = ''): Violation[] {
  const typed = mayHoldNumerals(fields) ? withNumbers(fields, text) : fields;
  const isAlwaysAllowed = (name: string) =>
    name === 'type' || (name === 'claim' && (claimIn(fields) !== undefined || !kind.fields.has(name)));
  const violations = kind.check.violationsOf(
    Object.fromEntries(Object.entries(typed).filter(([name]) => !isAlwaysAllowed(name))),
  );
  for (const { field, wanted, value, target } of refValues(kind, fields))
    if (target === undefined) violations.push(refViolation({ field, wanted, target: textOf(value) }, ''));
  return [
    ...violations,
    ...missingSections(kind, bodyOf(text)).map((section) => ({
      field: 'sections',
      rule: section,
      message: `the body must have the heading ${section}, as in "## ${section}"`,
    })),
  ];
}

export function missingSections({ sections }: Kind, body: string): string[] {
  if (sections.length === 0) return [];
  const headings = new Set(Array.from(headingsIn(body), ({ text }) => foldCase(text)));
  return sections.filter((section) => !headings.has(foldCase(section)));
}

/** Where a document is in its kind's workflow. One whose blockers cannot be made out is not `open`. */
export function stateOf(kind: Kind, fields: Fields): 'open' | 'done' | null {
  const { workflow } = kind;
  const value = workflow && fieldNamed(fields, workflow.field);
  if (!workflow || value === undefined) return null;
  if (workflow.done.includes(textOf(value))) return 'done';
  const isUnclear = refValues(kind, fields).some(
    ({ field, target }) => field === workflow.blocked_by && target === undefined,
  );
  return workflow.open.includes(textOf(value)) && !isUnclear ? 'open' : null;
}

const RANK_CHARACTERS = 50;

/** A text that sorts documents by their workflow's `order`. Those without a field come last. */
export function placeInOrder({ workflow }: Kind, id: string, fields: Fields): string {
  const places = (workflow?.order ?? []).map((typed) => {
    const name = typed.replace(/^-/, '');
    const values = name === 'id' ? [id] : itemsOf(fieldNamed(fields, name)).map(textOf);
    const [rank] = values.filter(Boolean).map(rankOf).sort(compareText);
    if (rank === undefined) return 'z';
    const bytes = Buffer.from(rank).subarray(0, RANK_CHARACTERS);
    return typed.startsWith('-')
      ? `${Buffer.from(bytes.map((byte) => 255 - byte)).toString('hex')}y`
      : `${bytes.toString('hex')} `;
  });
  return places.join('');
}
