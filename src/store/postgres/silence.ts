import type { Socket } from 'node:net';
import type pg from 'pg';
import { codeOf } from '../../base/errors.js';
import { TOO_MANY_CONNECTIONS } from './failures.js';

const PROBE_TIMEOUT_MS = 2000;

/** What the driver has, and its types leave out. */
interface ClientInternals {
  connection: { stream: Socket };
  processID: number;
  readyForQuery: boolean;
}

export function internalsOf(client: pg.PoolClient): ClientInternals {
  return client as unknown as ClientInternals;
}

type NewClient = (config: pg.ClientConfig) => pg.Client;

/**
 * Ends a connection whose server has gone silent. A long statement is silent too, so before giving up this asks the
 * server, on a new connection, whether it is still working on one. Behind a pooler there is no telling
 * which process to ask about, so any answer will do. Returns the function that stops the watch.
 */
export function watchForSilence(
  client: pg.PoolClient,
  timeoutMs: number,
  newClient: NewClient,
  isPooled: boolean,
): () => void {
  const internals = internalsOf(client);
  const socket = internals.connection.stream;
  const limit = Math.max(1000, timeoutMs);
  let watching = true;
  const investigate = async () => {
    const received = socket.bytesRead;
    const abandoned =
      !internals.readyForQuery && !(await isWorking(isPooled ? undefined : internals.processID, newClient));
    if (!watching) return;
    if (abandoned && socket.bytesRead === received) socket.destroy(new Error('timeout: the server went silent'));
    else socket.setTimeout(limit);
  };
  const onSilence = () => void investigate();
  socket.setTimeout(limit).on('timeout', onSilence);
  return () => {
    watching = false;
    socket.setTimeout(0).off('timeout', onSilence);
  };
}

async function isWorking(processId: number | undefined, newClient: NewClient): Promise<boolean> {
  let probe: pg.Client | undefined;
  try {
    probe = newClient({ connectionTimeoutMillis: PROBE_TIMEOUT_MS, query_timeout: PROBE_TIMEOUT_MS });
    await probe.on('error', () => undefined).connect();
    const { rowCount } = await probe.query(
      `SELECT 1 FROM pg_stat_activity
       WHERE pid = $1 AND state IN ('active', 'disabled') AND wait_event_type IS DISTINCT FROM 'Client'`,
      [processId ?? 0],
    );
    return processId === undefined || rowCount === 1;
  } catch (error) {
    // A server that is full is not silent.
    return codeOf(error) === TOO_MANY_CONNECTIONS;
  } finally {
    void probe?.end();
  }
}
