import { hasCode, outcomeUnknown, SheafError, toSheafError } from '../base/errors.js';
import { inAnyZone } from '../base/times.js';
import { backOff, sleep } from '../base/waiting.js';
import { isFields } from '../document/header/fields.js';
import { type Credentials, parseToken } from '../operations/core/caller.js';
import type { Operation } from '../operations/core/operation.js';
import { checkServable, findOperation, parseRequest, requestIdOf, underClaim } from '../operations/core/request.js';
import { OPERATIONS } from '../operations/table.js';
import { fromEnvelope, type Origin, type Outcome, type Trace } from '../protocol/envelope.js';
import { FRAMES_TYPE } from '../wire/frames.js';
import { Executor, type Submitted } from './executor.js';
import { HttpClient, NoAnswer } from './http.js';
import { decodeReply, retryAfterOf } from './reply.js';
import { encodeRequest } from './request-body.js';

const MAX_ATTEMPTS = 4;

/** Sends each operation by name, and gives back what the server's envelope says. */
export class RemoteExecutor extends Executor {
  origin: Origin = { executor: 'remote' };
  private readonly http: HttpClient;

  constructor(
    private readonly url: URL,
    protected readonly credentials: Credentials,
    private readonly timeoutMs: number,
  ) {
    super();
    this.http = new HttpClient(url, timeoutMs);
  }

  async run(name: string, typed: unknown, trace: Trace, signal?: AbortSignal): Promise<Outcome> {
    const given = underClaim(findOperation(OPERATIONS, name), typed, this.credentials.held);
    const request = parseRequest(OPERATIONS, name, given);
    checkServable(request);
    const { operation, input } = request;
    const callersId = requestIdOf(request);
    const requestId = 'request_id' in operation.params ? (callersId ?? trace.id) : undefined;
    // The server may be in another zone.
    const times = { since: inAnyZone(input.since, 'since'), until: inAnyZone(input.until, 'until') };
    const ownHeaders = this.headersFor(trace);
    const { headers, body } = await encodeRequest({ ...(isFields(given) && given), ...times, request_id: requestId });
    const attempt = async () => {
      const reply = await this.http.post(`/v1/ops/${name}`, { ...ownHeaders, ...headers }, body, signal);
      const { envelope, content } = await decodeReply(reply, this.url.origin, (input.part ?? 'whole') === 'whole');
      const { bundle = this.origin.bundle, executor_detail = this.origin.executor_detail } = envelope;
      this.origin = { bundle, executor: 'remote', executor_detail };
      if (envelope.error) Object.assign(envelope.error.details, retryAfterOf(reply));
      return { ...fromEnvelope(envelope), content };
    };
    const writes = !input.dry_run && (operation.kind === 'write' || operation.destructive === true);
    const outcome = await withRetries(attempt, {
      canResend: Buffer.isBuffer(body),
      writes,
      requestId,
      timeoutMs: this.timeoutMs,
    });
    return callersId === undefined ? asFirstAnswer(operation, outcome) : outcome;
  }

  /** Only waiting for its answer puts a call before the next one. */
  async submit(name: string, input: unknown, trace: Trace, signal?: AbortSignal): Promise<Submitted> {
    return { outcome: Promise.resolve(await this.run(name, input, trace, signal)) };
  }

  close(): Promise<void> {
    this.http.close();
    return Promise.resolve();
  }

  private headersFor(trace: Trace): Record<string, string> {
    const { token, actor } = this.credentials;
    if (token !== undefined) parseToken(token);
    return {
      accept: `${FRAMES_TYPE}, application/json`,
      'sheaf-trace': trace.id,
      'sheaf-heartbeat': String(Math.ceil(this.timeoutMs / 3)),
      ...(token !== undefined && { authorization: `Bearer ${token}` }),
      ...(actor !== undefined && { 'sheaf-actor': encodeURIComponent(actor) }),
    };
  }
}

interface RetryRules {
  /** The body is in memory. */
  canResend: boolean;
  writes: boolean;
  requestId: string | undefined;
  /** The longest that a server may ask to be waited for, in all. */
  timeoutMs: number;
}

async function withRetries(
  attempt: () => Promise<Outcome>,
  { canResend, writes, requestId, timeoutMs }: RetryRules,
): Promise<Outcome> {
  let mayHaveLanded = false;
  let waitedMs = 0;
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      const unanswered = error instanceof NoAnswer;
      const failure = unanswered ? error.failure : toSheafError(error);
      if (writes && (unanswered ? error.delivered : failure.details.committed === 'unknown')) mayHaveLanded = true;
      const askedMs = Number(failure.details.retry_after ?? 0) * 1000;
      waitedMs += askedMs;
      const safeToRepeat = canResend && (!mayHaveLanded || requestId !== undefined);
      const mayPass =
        failure.code === 'TRANSIENT' && !['timeout', 'cancelled'].includes(String(failure.details.reason));
      if (!safeToRepeat || !mayPass || attempts === MAX_ATTEMPTS || waitedMs > timeoutMs) {
        const isInDoubt = mayHaveLanded && (unanswered || !provesUnwritten(failure));
        throw isInDoubt ? outcomeUnknown(failure, requestId) : failure;
      }
      await sleep(askedMs);
      await backOff(attempts, 50, 1000);
    }
  }
}

/** A repeat that the store itself judged would have been replayed, had the first call landed. */
function provesUnwritten(refusal: SheafError): boolean {
  return !hasCode(
    refusal,
    'TRANSIENT',
    'RUNTIME',
    'INTEGRITY_MISMATCH',
    'AUTH_REQUIRED',
    'AUDIENCE_MISMATCH',
    'FORBIDDEN',
  );
}

/** A caller who gave no request id made one call, however often it was sent. */
function asFirstAnswer({ secret }: Operation, outcome: Outcome): Outcome {
  const { replayed, ...result }: { replayed?: true; id?: string } = outcome.result;
  if (!replayed) return outcome;
  if (!secret) return { ...outcome, result };
  throw new SheafError(
    'RUNTIME',
    'the token was made, but the reply with its secret was lost; revoke it, and make another',
    {
      details: { reason: 'secret_lost', committed: true, id: result.id },
      help: ['token', 'revoke', String(result.id)],
    },
  );
}
