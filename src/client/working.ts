import { hasCode, messageOf, SheafError, toSheafError } from '../base/errors.js';
import { Alarm, sleep, succeeds } from '../base/waiting.js';
import { leaseMs } from '../operations/claims/claims.js';
import type { InputOf } from '../operations/table.js';
import { startTrace, type Trace } from '../protocol/envelope.js';
import type { Executor } from './executor.js';

type TakeInput = InputOf<'claim.take'>;

/** How long to pause between tries: briefly on one bundle, and longer where each try is a fetch. */
const PAUSE_MS = { local: 250, shared: 2000 };
const CHECK_EVERY_MS = 1000;

/** Takes a claim. With `waitUntil`, it tries again until that time for as long as no work is ready, or the named document is held. */
export async function takeClaim(executor: Executor, input: TakeInput, trace: Trace, waitUntil = 0) {
  for (let own = trace; ; own = startTrace()) {
    try {
      return await executor.call('claim.take', input, own);
    } catch (error) {
      const { details } = toSheafError(error);
      if (!['none_ready', 'claim_held'].includes(String(details.reason)) || Date.now() >= waitUntil) throw error;
      const pauseMs = PAUSE_MS[details.completed === undefined ? 'local' : 'shared'] * (0.5 + Math.random());
      await sleep(Math.min(pauseMs, waitUntil - Date.now()));
    }
  }
}

function isClaimLost(error: unknown): error is SheafError {
  return error instanceof SheafError && error.details.reason === 'claim_lost';
}

/**
 * Renews a claim, well before each lease ends, until the signal aborts. Resolves to why the claim is lost, if it is. Any
 * other failure may pass, and a claim stands until somebody takes it over, so it keeps trying.
 */
export async function keepClaim(
  executor: Executor,
  { id, claim }: { id: string; claim: string },
  terms: Pick<TakeInput, 'lease' | 'local' | 'shared'>,
  signal: AbortSignal,
  report: (failure: string) => Promise<void>,
): Promise<SheafError | undefined> {
  const everyMs = leaseMs(terms.lease) / 3;
  const alarm = new Alarm();
  signal.addEventListener('abort', alarm.ring);
  const reported = new Set<string>();
  for (let renewedAt = Date.now(); ;) {
    await alarm.wait(Math.min(CHECK_EVERY_MS, everyMs));
    if (signal.aborted) return undefined;
    try {
      const isDue = Date.now() - renewedAt >= everyMs;
      // A document that has moved has taken its claim along, and renewing finds it there.
      const isInPlace =
        !isDue && (await executor.call('claim.list', { prefix: id })).result.claims.some((row) => row.claim === claim);
      if (isInPlace) continue;
      ({ id } = (await executor.call('claim.renew', { ...terms, claim })).result);
      renewedAt = Date.now();
    } catch (error) {
      if (isClaimLost(error) || hasCode(error, 'AUTH_REQUIRED', 'FORBIDDEN')) return error;
      const failure = messageOf(error);
      if (!reported.has(failure)) await succeeds(report(failure));
      reported.add(failure);
    }
  }
}
