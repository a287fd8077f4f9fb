import { ByteReader } from '../base/byte-reader.js';
import type { Chunks } from '../base/bytes.js';
import { type ErrorCode, SheafError, toSheafError, usage } from '../base/errors.js';
import { settled, succeeds } from '../base/waiting.js';
import { isFields } from '../document/header/fields.js';
import { checkBatchLength, numbered } from '../operations/core/atomic.js';
import {
  fromJson,
  isBlankLine,
  jsonTooLarge,
  MAX_JSON_BYTES,
  parseJsonRequest,
  withContent,
} from '../operations/core/json-forms.js';
import type { InputOf } from '../operations/table.js';
import { type Envelope, envelopeOf, type Outcome, startTrace, type Trace } from '../protocol/envelope.js';
import type { Executor, Submitted } from './executor.js';

// Reading stops while this much is unanswered, so a slow reader of the answers does not make memory grow.
const MAX_OPEN_REQUESTS = 1000;
const MAX_OPEN_READS = 128;
const MAX_OPEN_BYTES = 16 * 1024 * 1024;

/** Takes the answers in order. `more` says that the next is ready too, and `idle` that no other request is under way. */
export type Answer = (envelope: Envelope, more: boolean, idle: boolean) => Promise<void> | void;

interface Line {
  number: number;
  size: number;
  op: string;
  trace: Trace;
  /** The request without its `op`, or why it cannot be read. */
  input: Record<string, unknown> | SheafError;
}

async function* readLines(chunks: Chunks): AsyncGenerator<Line> {
  const reader = new ByteReader(chunks);
  for (let number = 1; ; number++) {
    const text = await reader.line(MAX_JSON_BYTES);
    if (text === undefined) return;
    if (text !== 'too long' && isBlankLine(text)) continue;
    const line = { number, size: text.length, op: 'batch', trace: startTrace() };
    try {
      if (text === 'too long') throw jsonTooLarge();
      const request = parseJsonRequest(text);
      if (!isFields(request) || typeof request.op !== 'string')
        throw usage('a request is a JSON object with an op, such as {"op":"list"}');
      const { op, ...input } = request;
      line.op = op.slice(0, 100);
      yield { ...line, input: fromJson(input) };
    } catch (error) {
      yield { ...line, input: toSheafError(error) };
    }
  }
}

/** `details.line` is the batch's line. A fault inside a document has a line of its own, which moves aside. */
function atLine(error: unknown, { number }: Line): SheafError {
  const { code, message, details, help, revision } = toSheafError(error);
  const failure = new SheafError(code, message, {
    details: { ...details, document_line: details.line, line: number },
    help,
  });
  return Object.assign(failure, { revision });
}

/** A request that cannot even be submitted has that failure as its outcome. */
async function submitLine(executor: Executor, { op, input, trace }: Line): Promise<Submitted> {
  try {
    if (input instanceof SheafError) throw input;
    return await executor.submit(op, input, trace);
  } catch (error) {
    return { outcome: Promise.reject(toSheafError(error)) };
  }
}

/** Answers each request as soon as it is durable, in order. Returns the code of the first failure. */
export async function runBatch(executor: Executor, chunks: Chunks, answer: Answer): Promise<ErrorCode | undefined> {
  const open: { line: Line; outcome: Promise<Outcome>; ended: boolean }[] = [];
  let openBytes = 0;
  let openReads = 0;
  let firstFailure: ErrorCode | undefined;
  let answering = Promise.resolve();
  const answerAll = async () => {
    for (let next = open[0]; next; next = open[0]) {
      const { line } = next;
      const ending = await next.outcome.then(withContent).catch((error: unknown) => atLine(error, line));
      if (ending instanceof SheafError) firstFailure ??= ending.code;
      await answer(
        envelopeOf(executor.origin, line.op, line.trace, ending),
        open[1]?.ended === true,
        open.length === 1,
      );
      open.shift();
    }
  };
  for await (const line of readLines(chunks)) {
    const entry = { line, ...(await submitLine(executor, line)), ended: false };
    void succeeds(entry.outcome).then(() => {
      entry.ended = true;
    });
    open.push(entry);
    if (open.length === 1) {
      answering = settled(answerAll());
      openBytes = 0;
      openReads = 0;
    }
    openBytes += line.size;
    if (line.op === 'pull' || line.op === 'doc.read') openReads++;
    if (open.length >= MAX_OPEN_REQUESTS || openReads >= MAX_OPEN_READS || openBytes >= MAX_OPEN_BYTES) await answering;
  }
  await answering;
  return firstFailure;
}

/** All requests land as one revision, or none does. Each still gets an answer of its own. */
export async function runAtomicBatch(
  executor: Executor,
  chunks: Chunks,
  options: Omit<InputOf<'batch'>, 'requests'>,
  trace: Trace,
  answer: Answer,
): Promise<ErrorCode | undefined> {
  const lines: Line[] = [];
  for await (const line of readLines(chunks)) {
    lines.push(line);
    checkBatchLength(lines.length);
  }
  let endingOf: (line: Line, index: number) => Outcome | SheafError;
  let failure: SheafError | undefined;
  try {
    const requests = lines.map(({ op, input }, index) => {
      if (input instanceof SheafError) throw numbered(input, index);
      return { ...input, op };
    });
    const outcome = await executor.call('batch', { ...options, requests }, trace);
    const { results, diffs, replayed } = outcome.result;
    endingOf = (_line, index) => {
      const { retargeted, ...result }: Partial<Pick<Outcome, 'warnings' | 'retargeted'>> = results[index] ?? {};
      return {
        ...outcome,
        result: { ...result, replayed },
        diff: diffs[index],
        retargeted,
        warnings: result.warnings ?? [],
      };
    };
  } catch (error) {
    const cause = toSheafError(error);
    failure = cause;
    const culprit = lines[Number(cause.details.index)];
    delete cause.details.index;
    const skipped = new SheafError(cause.code, `not applied, because line ${culprit?.number} failed`, {
      details: { reason: 'batch_failed', failed_line: culprit?.number },
    });
    skipped.revision = cause.revision;
    endingOf = (line) => atLine(culprit && culprit !== line ? skipped : cause, line);
    if (lines.length === 0) throw cause;
  }
  for (const [index, line] of lines.entries())
    await answer(envelopeOf(executor.origin, line.op, trace, endingOf(line, index)), index < lines.length - 1, true);
  return failure?.code;
}
