import { momentOf } from './header/dates.js';
import { type Assignment, type Fields, getOwn, isFields, type Value } from './header/fields.js';
import { joinSections, splitSections } from './header/sections.js';
import { patchDocument } from './patch.js';

export const CLAIM_FIELD = 'claim';
/** How the id of a claim starts. */
export const CLAIM_PREFIX = 'cl_';

/** A worker's hold on a document, as its header has it. */
export interface Claim {
  by: string;
  id: string;
  /** After this time another worker may take the document. Until one does, the claim stands. */
  until: string;
}

/** Undefined for a value of any other shape, which is the user's own data. */
export function asClaim(value: Value | undefined): Claim | undefined {
  if (!isFields(value) || Object.keys(value).length !== 3) return undefined;
  const { by, id, until } = value;
  if (typeof by !== 'string' || typeof id !== 'string' || typeof until !== 'string') return undefined;
  return id !== '' && momentOf(until) ? { by, id, until } : undefined;
}

export function claimIn(fields: Fields): Claim | undefined {
  return asClaim(getOwn(fields, CLAIM_FIELD));
}

export function endOf({ until }: Claim): number {
  return momentOf(until)?.instant ?? 0;
}

/** The time from which a document can be claimed: never, where its `claim` field is something else. */
export function claimableFrom(fields: Fields): number {
  const claim = claimIn(fields);
  if (claim) return endOf(claim);
  return Object.hasOwn(fields, CLAIM_FIELD) ? Number.MAX_SAFE_INTEGER : 0;
}

/** The document with this claim or none, and with other fields set in the same patch. Fences that hold nothing else go, unless it `hadFences`. */
export function withClaim(
  text: string,
  claim: Claim | undefined,
  others: readonly Assignment[] = [],
  hadFences = false,
): { text: string; fields?: Fields } {
  const patched = patchDocument(text, { fields: [...others, [[CLAIM_FIELD], claim && { ...claim }]] });
  const sections = splitSections(patched.text);
  if (sections.header !== '' || sections.open === '' || hadFences) return patched;
  return { ...patched, text: joinSections({ ...sections, open: '', close: '' }) };
}
