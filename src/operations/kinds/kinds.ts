import { groupBy } from '../../base/collections.js';
import { SheafError } from '../../base/errors.js';
import { compareText } from '../../document/header/ordering.js';
import { type Kind, MEMBER } from '../../document/kinds/kind.js';
import { didYouMean } from '../../document/kinds/violation.js';
import { allowedBy } from '../../document/kinds/wording.js';
import { labelOf } from '../../document/reading.js';
import { countsByType } from '../../store/queries/governed.js';
import { type Kinds, kindsOf, type StoredKind } from '../../store/queries/kinds.js';
import { defineRead } from '../core/operation.js';
import { flag, line, required } from '../core/params.js';
import { templateOf } from './new.js';
import { kindProblems } from './problems.js';

export function kindOfType(kinds: Kinds, type: string): StoredKind & { kind: Kind } {
  const stored = kinds.of(type);
  if (stored) return stored;
  const wrong = kinds.all.find(({ header }) => labelOf(header, 'governs') === type);
  const why = wrong ? `, since ${wrong.id} is wrong: ${wrong.faults[0]?.message}` : didYouMean(type, kinds.types);
  throw new SheafError('NOT_FOUND', `no kind governs ${type}${why}`, {
    details: { type },
    help: kinds.all.length > 0 ? ['kind', 'list'] : ['kind', 'add', '--help'],
  });
}

export const kindList = defineRead({
  summary: 'List the kinds, each with how many of its documents are valid and invalid',
  role: 'reader',
  params: {},
  scans: true,
  async run(_input, { snapshot, caller }) {
    const { all } = await kindsOf(snapshot);
    const counts = await countsByType(snapshot, caller.scope);
    const problems = groupBy(await kindProblems(snapshot, caller.scope), ({ type }) => type);
    const kinds = all.map(({ id, header, kind, faults }) => {
      const invalid = (kind && problems.get(kind.governs)?.length) ?? 0;
      const valid = ((kind && counts.get(kind.governs)) ?? 0) - invalid;
      return {
        type: labelOf(header, 'governs'),
        id,
        path: kind?.path ?? null,
        valid,
        invalid,
        problem: faults[0]?.message ?? null,
      };
    });
    return { count: kinds.length, kinds: kinds.sort((a, b) => compareText(a.id, b.id)) };
  },
});

/** A row for each field that the kind names anywhere. */
function fieldRows({ fields, required, refs }: Kind) {
  return [...new Set([...fields.keys(), ...refs.keys()])].map((name) => {
    const schema = fields.get(name) ?? {};
    const ref = refs.get(name);
    const refers = ref === MEMBER ? "members' names" : ref && `ids of the type ${ref}`;
    return {
      name,
      required: required.includes(name),
      allowed: [allowedBy(schema), refers].filter(Boolean).join(': ') || 'anything',
      default: schema.default ?? null,
      description: schema.description ?? null,
    };
  });
}

export const kindShow = defineRead({
  summary: "Show what a kind's documents must hold",
  role: 'reader',
  params: {
    type: required(line('The type that it governs')),
    schema: flag('Also give its JSON Schema and its refs, as they are written'),
  },
  async run(input, { snapshot }) {
    const stored = kindOfType(await kindsOf(snapshot), input.type);
    const { id, version, header, kind } = stored;
    return {
      type: kind.governs,
      id,
      version,
      description: labelOf(header, 'description') ?? undefined,
      path: kind.path,
      fields: fieldRows(kind),
      sections: kind.sections,
      workflow: kind.workflow,
      fresh_for: labelOf(header, 'fresh_for') ?? undefined,
      template: await templateOf(snapshot, stored),
      ...(input.schema && { schema: header.schema ?? true, refs: Object.fromEntries(kind.refs) }),
    };
  },
});
