import { isUtf8 } from 'node:buffer';
import { hasCode, SheafError } from '../../base/errors.js';
import type { Fields } from '../../document/header/fields.js';
import { compareText } from '../../document/header/ordering.js';
import { bodyOf } from '../../document/header/sections.js';
import { foldersOf, idOf, isDocumentKey, nameOf, parseKey } from '../../document/keys.js';
import { MEMBER } from '../../document/kinds/kind.js';
import { Relinker } from '../../document/links/relink.js';
import { type Relocation, withArrivals } from '../../document/links/relocation.js';
import { LinkResolver } from '../../document/links/resolver.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import { bodyReading } from '../../document/reading.js';
import { decodeDocument, guessText, MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { linkResolver, storedKeys } from '../../store/queries/keys.js';
import { kindsOf } from '../../store/queries/kinds.js';
import { linksThatMayReach, soughtBy } from '../../store/queries/links.js';
import type { Head } from '../../store/snapshot.js';
import type { Content } from '../../store/write/staging.js';
import type { Transaction } from '../../store/write/transaction.js';
import { stageText } from '../core/headers.js';
import type { WriteContext } from '../core/operation.js';
import { readCommand } from '../core/preconditions.js';

const MAX_WARNINGS = 100;
/** What has been read of rewritten documents is kept for the indexes, up to so many bytes of them. */
const BYTES_KEPT_READ = 48 * 1024 * 1024;

export interface Relocated {
  /** The new heads of what has moved. */
  arrivals: Head[];
  /** The ids of the other documents whose links were rewritten. */
  rewritten: string[];
  /** Of every document, the moved ones too. */
  rewritten_fields: { id: string; field: string }[];
}

/** Moves these heads, and rewrites each link that would then reach something else, in the documents that the caller sees and that are not spared. */
export async function relocate(
  context: WriteContext,
  relocation: Relocation,
  heads: readonly Head[],
  spares?: (head: Head) => Promise<boolean>,
): Promise<Relocated> {
  const { transaction } = context;
  const newKeys = heads.map(({ key }) => parseKey(relocation.newPlace(key)));
  await transaction.preload([...heads.map(({ key }) => key), ...newKeys]);
  for (const key of newKeys) await checkIsFree(transaction, relocation, key);

  // All is planned before anything is stored, so that links are resolved in the bundle as it was.
  const { relinker, others } = await planRelinking(context, relocation, heads, newKeys);
  const rewriting = new Rewriting(context, relinker, relocation);
  const contents = new Map<Head, Content>();
  for (const head of [...heads, ...others])
    if (!(await spares?.(head))) contents.set(head, await rewriting.contentOf(head));
  rewriting.warnOfLosses();

  const leaving = [];
  for (const head of heads)
    leaving.push({ head, arrive: await transaction.leave(head, relocation.newPlace(head.key)) });
  const arrivals = [];
  for (const { head, arrive } of leaving) arrivals.push(await arrive(contents.get(head) ?? head));
  const rewritten = [];
  for (const head of others) {
    if ((await transaction.put(head.key, contents.get(head) ?? head, DOCUMENT_TYPE)) !== head)
      rewritten.push(idOf(head.key));
  }
  return { arrivals, rewritten, rewritten_fields: rewriting.fields };
}

async function checkIsFree(transaction: Transaction, relocation: Relocation, key: string): Promise<void> {
  const taken = await transaction.head(key);
  if (!taken || relocation.moves(taken.key)) return;
  throw new SheafError('ALREADY_EXISTS', `${nameOf(key)} already exists`, {
    details: { key, expected: null, actual: taken.version },
    help: readCommand(key),
  });
}

/** Tells whether a field of a header holds the ids of documents. */
export async function refTest(transaction: Transaction): Promise<(header: Fields, field: string) => boolean> {
  const kinds = await kindsOf(transaction);
  return (header, field) => (kinds.governing(header)?.refs.get(field) ?? MEMBER) !== MEMBER;
}

/** `others` are the documents that stay, and have a link to rewrite. */
async function planRelinking(
  { transaction, caller: { scope } }: WriteContext,
  relocation: Relocation,
  heads: readonly Head[],
  newKeys: readonly string[],
) {
  const { from, isFolder } = relocation;
  const remaining = storedKeys(transaction, scope, isFolder ? { folder: from } : { key: from });
  const after = new LinkResolver(withArrivals(remaining, newKeys));
  const relinker = new Relinker(relocation, linkResolver(transaction, scope), after, await refTest(transaction));
  // A new key can also draw links to itself that reached another of its name.
  const keys = [...heads.map(({ key }) => key), ...newKeys];
  const candidates = await linksThatMayReach(transaction, [...keys, ...new Set(keys.flatMap(foldersOf))], scope);
  const affected = [...(await relinker.affected(candidates.map(soughtBy)))];
  await transaction.preload(affected);
  const others = [];
  for (const key of affected.sort((a, b) => compareText(idOf(a), idOf(b)))) others.push(await transaction.head(key));
  return { relinker, others: others.filter((head) => head !== undefined) };
}

class Rewriting {
  readonly fields: Relocated['rewritten_fields'] = [];
  private readonly losses: string[] = [];
  private bytesRead = 0;

  constructor(
    private readonly context: WriteContext,
    private readonly relinker: Relinker,
    private readonly relocation: Relocation,
  ) {}

  async contentOf(head: Head): Promise<Content> {
    const newKey = this.relocation.newPlace(head.key);
    if (!isDocumentKey(head.key)) return head;
    const id = nameOf(newKey);
    let old;
    let relinked;
    try {
      const bytes = await this.context.transaction.bytes(head);
      if (bytes.length <= MAX_DOCUMENT_BYTES && !isUtf8(bytes)) return await this.misencoded(head, id, bytes);
      old = decodeDocument(bytes);
      relinked = await this.relinker.relink(old, head.key);
    } catch (error) {
      if (!hasCode(error, 'USAGE')) throw error;
      this.losses.push(`${id} is past a limit, so any links that it has were not rewritten`);
      return head;
    }
    const { text, prose, fields, lost } = relinked;
    for (const field of fields) this.fields.push({ id, field });
    for (const written of lost)
      this.losses.push(
        `${id} has a link to ${written.slice(0, 200)} that could not be rewritten, and no longer reaches what it did`,
      );
    const content = text === old ? head : await stageText(this.context.staging, text);
    this.bytesRead += content.size;
    return this.bytesRead > BYTES_KEPT_READ
      ? content
      : { ...content, reading: { body: bodyReading(bodyOf(text), prose) } };
  }

  /** Its encoding is only a guess, so its bytes stay as they are. */
  private async misencoded(head: Head, id: string, bytes: Buffer): Promise<Content> {
    const guess = guessText(bytes);
    const { text, lost } = await this.relinker.relink(guess, head.key);
    if (text !== guess || lost.length > 0)
      this.losses.push(`${id} is not UTF-8, so its links were not rewritten, and some no longer reach what they did`);
    return head;
  }

  warnOfLosses(): void {
    const { warn } = this.context;
    for (const message of this.losses.slice(0, MAX_WARNINGS)) warn({ code: 'LINK_NOT_REWRITTEN', message });
    const more = this.losses.length - MAX_WARNINGS;
    if (more > 0)
      warn({ code: 'MORE_WARNINGS', message: `${more} more links could not be rewritten; see sheaf status` });
  }
}
