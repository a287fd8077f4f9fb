import type { IncomingMessage } from 'node:http';
import { isFields } from '../document/fields.js';
import { type Credentials, parseToken } from '../operations/access.js';
import { bytesOf } from '../operations/byte-params.js';
import { checkServable } from '../operations/dispatch.js';
import { jsonTooLarge, MAX_JSON_BYTES } from '../operations/json-forms.js';
import { parseRequest } from '../operations/request.js';
import { type OperationName, OPERATIONS, type ReceiptOf } from '../operations/table.js';
import { type Envelope, fromEnvelope, type Origin, type Outcome, startTrace, type Trace } from '../output/envelope.js';
import { EXIT_STATUS, hasCode, outcomeUnknown, SheafError, toSheafError } from '../output/errors.js';
import { checked, collect } from '../store/digest.js';
import { backOff } from '../store/waiting.js';
import { ByteReader } from './byte-reader.js';
import type { Executor, Submitted } from './executor.js';
import { framedRequest, FRAMES_TYPE, readFrameLine, unframed } from './frames.js';
import { ConnectionFailure, HttpClient, networkError } from './http.js';

const MAX_ATTEMPTS = 4;
const MAX_ENVELOPE_BYTES = 500 * 1024 * 1024;

type Input = Record<string, unknown>;

/** Sends each operation by name, and gives back what the server's envelope says. */
export class RemoteExecutor implements Executor {
  origin: Origin = { executor: 'remote' };
  private readonly http: HttpClient;

  constructor(
    private readonly url: URL,
    private readonly credentials: Credentials,
    private readonly timeoutMs: number,
  ) {
    this.http = new HttpClient(url, timeoutMs);
  }

  async call<Name extends OperationName>(
    name: Name,
    given: unknown,
    trace = startTrace(),
  ): Promise<Outcome<ReceiptOf<Name>>> {
    const request = parseRequest(OPERATIONS, name, given);
    checkServable(request);
    const isWrite = request.operation.kind === 'write';
    const ownId = isWrite && request.input.request_id === undefined ? trace.id : undefined;
    const input = { ...(given as Input), ...(ownId && { request_id: ownId }) };
    // A stream cannot be sent twice.
    const repeatable =
      (!('files' in input) && ['undefined', 'string'].includes(typeof (input as Input).content)) ||
      (input as Input).content instanceof Uint8Array;
    let inDoubt = false;
    for (let attempt = 1; ; attempt++) {
      try {
        const outcome = await this.exchange(name, input, trace);
        if (ownId) delete (outcome.result as { replayed?: true }).replayed;
        return outcome as Outcome<ReceiptOf<Name>>;
      } catch (error) {
        const failure = error instanceof ConnectionFailure ? error.failure : toSheafError(error);
        inDoubt ||=
          isWrite && (error instanceof ConnectionFailure ? error.delivered : failure.details.committed === 'unknown');
        const passing = failure.code === 'TRANSIENT';
        if (passing && repeatable && attempt < MAX_ATTEMPTS && failure.details.reason !== 'timeout')
          await backOff(attempt, 50, 1000);
        // Any other refusal of a repeat shows that the first call did not land, unless the repeat was not let in at all.
        else if (inDoubt && (passing || hasCode(failure, 'AUTH_REQUIRED', 'FORBIDDEN', 'RUNTIME')))
          throw outcomeUnknown(failure, input.request_id);
        else throw failure;
      }
    }
  }

  async submit(name: string, input: unknown, trace: Trace): Promise<Submitted> {
    return { outcome: Promise.resolve(await this.call(name as OperationName, input, trace)) };
  }

  close(): Promise<void> {
    return this.http.close();
  }

  private async exchange(name: OperationName, input: Input, trace: Trace): Promise<Outcome> {
    const { token, actor } = this.credentials;
    if (token !== undefined) parseToken(token);
    const streamed = (input.content ?? input.files ?? null) !== null;
    const response = await this.http.post(
      `/v1/ops/${name}`,
      {
        'content-type': streamed ? FRAMES_TYPE : 'application/json',
        accept: `${FRAMES_TYPE}, application/json`,
        'sheaf-trace': trace.id,
        'sheaf-heartbeat': String(Math.ceil(this.timeoutMs / 3)),
        ...(token !== undefined && { authorization: `Bearer ${token}` }),
        ...(actor !== undefined && { 'sheaf-actor': encodeURIComponent(actor) }),
      },
      streamed ? framedRequest(input) : await jsonBody(input),
    );
    const reader = new ByteReader(response);
    const envelope = await this.readEnvelope(response, reader);
    this.origin = {
      bundle: envelope.bundle ?? this.origin.bundle,
      executor: 'remote',
      executor_detail: envelope.executor_detail ?? this.origin.executor_detail,
    };
    if (response.headers['content-type'] !== FRAMES_TYPE) {
      // Reading to the end is what frees the connection for the next call.
      await reader.some(1).catch(() => undefined);
      return fromEnvelope(envelope);
    }
    const { version, size_bytes: size } = envelope.result as { version: string; size_bytes: number };
    const chunks = this.download(response, reader);
    return {
      ...fromEnvelope(envelope),
      content: input.part === undefined || input.part === 'whole' ? checked(chunks, { version, size }) : chunks,
    };
  }

  private async readEnvelope(response: IncomingMessage, reader: ByteReader): Promise<Envelope> {
    const { statusCode: status = 0, headers } = response;
    const ours = /^application\/(?:json|vnd\.sheaf\.frames)/.test(headers['content-type'] ?? '');
    let envelope: unknown;
    try {
      if (ours) envelope = await readFrameLine(reader, MAX_ENVELOPE_BYTES);
    } catch (error) {
      const cause = hasCode(error, 'USAGE') ? new Error('its answer was cut short') : error;
      throw new ConnectionFailure(networkError(cause, this.url.origin), true);
    }
    if (isEnvelope(envelope)) return envelope;
    response.destroy();
    const details = { reason: 'not_sheaf', status, location: headers.location };
    const message = `${this.url.origin} answered with HTTP ${status}, and not as a Sheaf server${headers.location ? '; redirects are not followed' : ''}`;
    // A proxy that lost its server cannot tell what became of the request.
    if (status >= 500 || status === 429)
      throw new ConnectionFailure(new SheafError('TRANSIENT', message, { details }), status !== 429);
    throw new SheafError(status === 401 ? 'AUTH_REQUIRED' : 'RUNTIME', message, { details });
  }

  private async *download(response: IncomingMessage, reader: ByteReader): AsyncGenerator<Uint8Array> {
    try {
      yield* unframed(reader);
      await reader.some(1);
    } catch (error) {
      throw hasCode(error, 'USAGE')
        ? new SheafError('INTEGRITY_MISMATCH', 'the bytes changed on their way')
        : networkError(error, this.url.origin);
    } finally {
      if (!response.complete) response.destroy();
    }
  }
}

function isEnvelope(value: unknown): value is Envelope {
  if (!isFields(value) || value.v !== 1) return false;
  const { error, result } = value;
  return isFields(error)
    ? typeof error.code === 'string' && error.code in EXIT_STATUS && isFields(error.details)
    : isFields(result);
}

/** The requests of an atomic batch carry their bytes in base64. */
async function jsonBody(input: Input): Promise<Buffer> {
  const requests = [];
  for (const request of (input.requests ?? []) as Input[]) {
    const { content, ...rest } = isFields(request) ? request : {};
    const source = content === undefined ? undefined : bytesOf(content, 'content');
    requests.push(
      source
        ? {
            ...rest,
            content_base64: (await collect(source instanceof Uint8Array ? [source] : source)).toString('base64'),
          }
        : request,
    );
  }
  const body = Buffer.from(JSON.stringify(input.requests ? { ...input, requests } : input));
  if (body.length > MAX_JSON_BYTES) throw jsonTooLarge();
  return body;
}
