import { isDocumentKey, ROSTER_KEY } from '../../document/keys.js';
import { isKindDocument, KINDS_FOLDER } from '../../document/kinds/kind.js';
import { DocumentText } from '../../document/reading.js';
import { MAX_DOCUMENT_BYTES } from '../../document/text.js';
import { addAuditEvent, type AuditEvent } from '../queries/audit.js';
import type { Head } from '../snapshot.js';
import type { Authorship, Change } from './changes.js';
import { unlessDamaged } from './shrinking.js';
import type { Transaction } from './transaction.js';

type Happening = Omit<AuditEvent, 'actor'>;

export function isAudited({ key }: Change): boolean {
  return key === ROSTER_KEY || (key.startsWith(KINDS_FOLDER) && isDocumentKey(key));
}

/** Records what a write does to members and kinds, whichever command it is. */
export async function auditChanges(transaction: Transaction, { actor }: Authorship): Promise<void> {
  for (const change of transaction.changes.filter(isAudited)) {
    const happenings = await (change.key === ROSTER_KEY ? ofRoster : ofKind)(transaction, change);
    // A sync brings the sum of what several people did, and cannot tell whose each part is.
    const actors = [change.author ?? actor, ...(change.others ?? [])].join(', ');
    for (const happening of happenings) await addAuditEvent(transaction, { ...happening, actor: actors });
  }
}

async function ofRoster(transaction: Transaction, change: Change): Promise<Happening[]> {
  const before = (await transaction.membersIn(change.before).catch(unlessDamaged)) ?? [];
  const after = await transaction.membersIn(change.after);
  const removed = before.filter(({ id }) => !after.some((member) => member.id === id));
  const about = (name: string) => ({ subject: name, member: name });
  return [
    ...removed.map(({ name }) => ({ action: 'member remove', ...about(name) })),
    ...after.flatMap(({ id, name, role }) => {
      const old = before.find((member) => member.id === id)?.role;
      return old === role ? [] : { action: old ? 'member set-role' : 'member add', ...about(name), detail: role };
    }),
  ];
}

async function ofKind(transaction: Transaction, { key, before, after }: Change): Promise<Happening[]> {
  const isKind = async (head: Head | undefined) => {
    const bytes = head && head.size <= MAX_DOCUMENT_BYTES && (await transaction.bytes(head).catch(unlessDamaged));
    return bytes ? isKindDocument(key, new DocumentText(bytes).readHeader().fields) : false;
  };
  const [was, is] = [await isKind(before), await isKind(after)];
  if (!is) return was ? [{ action: 'kind remove', subject: key }] : [];
  return [{ action: was ? 'kind change' : 'kind add', subject: key }];
}
