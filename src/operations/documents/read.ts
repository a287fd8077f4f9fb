import { SheafError } from '../../base/errors.js';
import { operand, shellCommand } from '../../base/shell.js';
import { fieldNamed, type Fields, type Value } from '../../document/header/fields.js';
import { Header } from '../../document/header/header.js';
import { splitSections } from '../../document/header/sections.js';
import { idOf } from '../../document/keys.js';
import { renderHtml } from '../../document/markdown/render.js';
import { DOCUMENT_TYPE } from '../../document/media-type.js';
import { DocumentText } from '../../document/reading.js';
import { decodeDocument } from '../../document/text.js';
import type { PastState } from '../../store/queries/history.js';
import { linkResolver } from '../../store/queries/keys.js';
import { malformedWarning } from '../core/admission.js';
import { LOOKUP, lookUp } from '../core/lookup.js';
import { defineRead, type ReadContext } from '../core/operation.js';
import { atMostOne, choice, id, line, required } from '../core/params.js';

export interface DocumentReceipt {
  id: string;
  version: string;
  revision: number;
  /** With neither `field` nor `part`. */
  frontmatter?: Fields;
  body?: string;
  /** With `field`. */
  field?: string;
  value?: Value;
  /** With `part`. */
  doc?: 'read';
  size_bytes?: number;
  content_type?: string;
}

export const docRead = defineRead({
  summary: "Read a document's frontmatter and body, one field, or its bytes",
  role: 'reader',
  params: {
    id: required(id("The document's id")),
    field: line('Read only this field; head_version is the head'),
    part: choice('Return bytes: the whole document, its body, or its body as HTML', ['whole', 'body', 'rendered']),
    ...LOOKUP,
  },
  check: (input) => void atMostOne(input, 'field', 'part'),
  async run(input, context): Promise<DocumentReceipt> {
    const { field, part } = input;
    const state = await lookUp(context, input.id, input);
    const receipt = { id: idOf(state.key), version: state.version, revision: state.revision };
    try {
      if (part) return { doc: 'read', ...receipt, ...(await attachPart(context, state, part)) };
      if (field !== undefined) return { ...receipt, field, value: await readField(context, state, field) };
      return { ...receipt, ...(await readParts(context, state)) };
    } catch (error) {
      // A document that cannot be parsed can still be read as bytes.
      if (error instanceof SheafError)
        error.help ??= shellCommand(['sheaf', 'doc', 'read', operand(idOf(state.key)), '--out', '-']);
      throw error;
    }
  },
});

async function attachPart(
  { snapshot, caller, attach }: ReadContext,
  state: PastState,
  part: 'whole' | 'body' | 'rendered',
) {
  if (part === 'whole') {
    const { size, chunks } = await snapshot.open(state);
    attach({ content: chunks });
    return { size_bytes: size, content_type: DOCUMENT_TYPE };
  }
  const { body } = splitSections(decodeDocument(await snapshot.bytes(state)));
  const text = part === 'body' ? body : await renderHtml(state.key, body, linkResolver(snapshot, caller.scope));
  const bytes = Buffer.from(text);
  attach({ content: [bytes] });
  return { size_bytes: bytes.length, content_type: part === 'body' ? DOCUMENT_TYPE : 'text/html' };
}

async function readField({ snapshot }: ReadContext, state: PastState, field: string): Promise<Value> {
  if (field === 'head_version') return (await snapshot.head(state.key))?.version ?? null;
  const { fields, fault } = new Header(splitSections(decodeDocument(await snapshot.bytes(state))));
  const value = fieldNamed(fields, field);
  if (value !== undefined) return value;
  // The field may be in the part that cannot be read.
  if (fault) throw fault;
  throw new SheafError('NOT_FOUND', `${idOf(state.key)} has no field ${field}`, {
    details: { id: idOf(state.key), field },
    help: ['doc', 'read', operand(idOf(state.key))],
  });
}

async function readParts({ snapshot, warn }: ReadContext, state: PastState) {
  const document = new DocumentText(await snapshot.bytes(state));
  document.checkIsText();
  const { fields, fault } = document.readHeader();
  if (fault) warn(malformedWarning(state.key, fault.message));
  return { frontmatter: fields, body: document.body };
}
