import { SheafError, usage, type Warning } from '../../base/errors.js';
import { operand } from '../../base/shell.js';
import { CLAIM_FIELD } from '../../document/claims.js';
import { type Fields, itemsOf, sameValue, textOf } from '../../document/header/fields.js';
import { foldCase, idOf, isDocumentKey } from '../../document/keys.js';
import { isKindDocument, type Kind, KINDS_FOLDER, readKind } from '../../document/kinds/kind.js';
import { needsText, ownViolations } from '../../document/kinds/standing.js';
import { addedViolations, didYouMean, type Violation } from '../../document/kinds/violation.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { type Kinds, kindsOf } from '../../store/queries/kinds.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import type { Offer, Transaction } from '../../store/write/transaction.js';
import type { Step } from '../core/admission.js';
import type { Caller } from '../core/caller.js';
import { fieldsOfHead } from '../core/headers.js';
import { kindProblems } from './problems.js';
import { type KeyedViolation, refViolations, type Revised } from './ref-checks.js';

const MOST_WARNINGS = 20;
const MOST_VIOLATIONS_NAMED = 100;

/** A key that a write must not leave worse than `baseline`. */
interface Watched {
  content: Content;
  baseline: Head | undefined;
  isRelinked: boolean;
  step: Step;
}

/** The part of the admission step that is about kinds. It judges a write as a whole, so a batch may pass through invalid states. */
export class KindChecks {
  private readonly watched = new Map<string, Watched>();
  /** The documents that were invalid before the write changed a kind. */
  private wasInvalid: Set<string> | undefined;

  constructor(
    private readonly transaction: Transaction,
    private readonly caller: Caller | undefined,
  ) {}

  private get scope(): string {
    return this.caller?.scope ?? '';
  }

  async beforePut(key: string): Promise<void> {
    if (key.startsWith(KINDS_FOLDER))
      this.wasInvalid ??= new Set((await kindProblems(this.transaction, this.scope)).map(({ id }) => id));
  }

  async afterStep(offers: readonly Offer[], step: Step): Promise<void> {
    const changed = offers.filter(({ isChange }) => isChange);
    const isRefusable = step.source !== 'outside' && step.source !== 'store';
    for (const { key, content, replaces } of changed) {
      const moved = replaces && this.watched.get(replaces.key);
      if (replaces) this.watched.delete(replaces.key);
      const isRelinked = step.source === 'relink' && (moved?.isRelinked ?? true);
      if (isRefusable)
        this.watched.set(key, { content, baseline: moved ? moved.baseline : replaces, isRelinked, step });
    }
    if (isRefusable || changed.length === 0 || this.transaction.state.has_kinds === 0) return;
    const problems = await kindProblems(
      this.transaction,
      this.scope,
      changed.map(({ key }) => idOf(key)),
    );
    for (const { id, problem } of problems.slice(0, MOST_WARNINGS))
      step.warn({ code: 'INVALID', message: `${id} is stored, and is invalid: ${problem}` });
    const more = problems.length - MOST_WARNINGS;
    if (more > 0) step.warn({ code: 'MORE_WARNINGS', message: `${more} more documents are invalid; see sheaf status` });
  }

  async finish(warn: Step['warn']): Promise<{ made_invalid?: number }> {
    if (this.transaction.state.has_kinds === 0) return {};
    const changedKinds = await this.changedKinds();
    if (changedKinds.length > 0 && this.caller && this.caller.role !== 'admin')
      throw onlyAdmins(this.caller, changedKinds[0] ?? '');
    await this.refuseViolations(await kindsOf(this.transaction));
    if (changedKinds.length === 0) return {};
    const changed = new Set(this.transaction.changes.map(({ key }) => idOf(key)));
    const invalid = (await kindProblems(this.transaction, this.scope)).filter(({ id }) => !changed.has(id));
    const made = this.wasInvalid || !this.caller ? invalid.filter(({ id }) => !this.wasInvalid?.has(id)) : [];
    const [first] = made;
    const count = made.length === 1 ? '1 document is' : `${made.length} documents are`;
    if (first)
      warn({
        code: 'INVALID',
        message: `${count} invalid under the changed kind, such as ${first.id}: ${first.problem}`,
      });
    return { made_invalid: made.length };
  }

  /** The keys that were kinds, or have become kinds. */
  private async changedKinds(): Promise<string[]> {
    const keys = [];
    for (const { key, before, after } of this.transaction.changes) {
      if (!key.startsWith(KINDS_FOLDER) || !isDocumentKey(key)) continue;
      const headers = await Promise.all(
        [before, after].flatMap((head) => (head ? fieldsOfHead(this.transaction, head) : [])),
      );
      if (headers.some((fields) => isKindDocument(key, fields))) keys.push(key);
    }
    return keys;
  }

  private async refuseViolations(kinds: Kinds): Promise<void> {
    if (kinds.all.length === 0) return;
    const { transaction } = this;
    const violations: KeyedViolation[] = [];
    const revised: Revised[] = [];
    for (const [key, watched] of this.watched) {
      const { content, baseline, isRelinked } = watched;
      const head = await transaction.peek(key);
      if (head?.version !== content.version) continue;
      const fields = content.reading?.header?.fields ?? (await fieldsOfHead(transaction, head));
      const before =
        baseline && isDocumentKey(baseline.key)
          ? { key: baseline.key, fields: await fieldsOfHead(transaction, baseline) }
          : undefined;
      const document = { key, kind: kinds.governing(fields), fields, before, isRelinked };
      revised.push(document);
      for (const violation of await this.addedTo(document, watched, kinds)) violations.push({ key, ...violation });
    }
    const hasRefs = kinds.all.some(({ kind }) => kind && kind.refs.size > 0);
    const all = hasRefs ? violations.concat(await refViolations(transaction, revised, this.scope)) : violations;
    const [first] = all;
    if (first)
      throw refusalFor(
        all,
        kinds.governing(revised.find(({ key }) => key === first.key)?.fields ?? {}),
        this.watched.get(first.key)?.step.index,
      );
  }

  private async addedTo(
    { key, kind, fields, before }: Revised,
    { content, baseline, isRelinked, step }: Watched,
    kinds: Kinds,
  ): Promise<Violation[]> {
    if (isKindDocument(key, fields)) {
      const reading = before && isKindDocument(before.key, before.fields) ? readKind(before.fields) : undefined;
      const faults = kinds.all.find((stored) => stored.key === key)?.faults ?? [];
      return addedViolations(reading && 'faults' in reading ? reading.faults : [], faults);
    }
    if (!kind) return sameValue(fields.type, before?.fields.type) ? [] : nearMisses(fields, kinds, step);
    const violationsOf = async (own: Fields, state: Content) =>
      ownViolations(
        kind,
        own,
        needsText(kind, own) && state.size <= MAX_DOCUMENT_BYTES
          ? (await this.transaction.bytes(state)).toString()
          : '',
      );
    const now = await violationsOf(fields, content);
    for (const warning of probableTypos(kind, fields, before?.fields)) step.warn(warning);
    const wasGoverned = now.length > 0 && baseline && before && kinds.governing(before.fields) === kind;
    return wasGoverned
      ? addedViolations(await violationsOf(before.fields, baseline), now, { byRule: isRelinked })
      : now;
  }
}

/** A type that only looks like one that has a kind would escape its checks. */
function nearMisses({ type }: Fields, kinds: Kinds, { warn }: Step): Violation[] {
  const names = itemsOf(type).map(textOf);
  const listedType = names.find((name) => kinds.types.includes(name));
  if (listedType !== undefined)
    return [{ field: 'type', rule: 'list', message: `type is a list, and must be ${listedType} alone` }];
  const meant = kinds.types.find((name) => names.some((typed) => foldCase(typed) === foldCase(name)));
  if (meant !== undefined)
    warn({ code: 'UNKNOWN_TYPE', message: `the type ${names.join()} has no kind; did you mean ${meant}?` });
  return [];
}

/** A schema that allows other fields also allows a misspelt one. */
function probableTypos(kind: Kind, fields: Fields, before: Fields = {}): Warning[] {
  const strangers = Object.keys(fields).filter(
    (name) =>
      !kind.fields.has(name) &&
      !kind.refs.has(name) &&
      !Object.hasOwn(before, name) &&
      !['type', 'title', 'tags', CLAIM_FIELD].includes(name),
  );
  return strangers.slice(0, MOST_WARNINGS).flatMap((name) => {
    const guess = didYouMean(name, kind.fields.keys());
    return guess === '' ? [] : { code: 'UNKNOWN_FIELD', message: `a ${kind.governs} has no field ${name}${guess}` };
  });
}

function onlyAdmins({ actor, role }: Caller, key: string): SheafError {
  return new SheafError(
    'FORBIDDEN',
    `${key} is a kind, or would become one; only an admin may change that, and ${actor} acts as ${role}`,
    {
      details: { key, actor, role, required: 'admin' },
      help: ['whoami'],
    },
  );
}

function refusalFor(
  violations: readonly KeyedViolation[],
  kind: Kind | undefined,
  index: number | undefined,
): SheafError {
  const key = violations[0]?.key ?? '';
  const own = violations.filter((each) => each.key === key).slice(0, 3);
  const more = violations.length > own.length ? ` (and ${violations.length - own.length} more)` : '';
  return usage(`${idOf(key)} would be invalid: ${own.map(({ message }) => message).join('. ')}${more}`, {
    details: {
      violations: violations
        .slice(0, MOST_VIOLATIONS_NAMED)
        .map(({ key, field, message }) => ({ key, field, message })),
      index,
    },
    help: kind ? ['kind', 'show', operand(kind.governs)] : ['kind', 'list'],
  });
}
