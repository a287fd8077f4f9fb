import type { Socket } from 'node:net';
import pg from 'pg';

/**
 * Ends a connection whose server has gone silent. A long statement is silent too, so before giving up this asks the
 * server, on a new connection, whether it is still working on one. Returns the function that stops the watch.
 */
export function watchForSilence(client: pg.PoolClient, timeoutMs: number, config: pg.ClientConfig): () => void {
  const { connection, processID } = client as unknown as { connection: { stream: Socket }; processID: number };
  const socket = connection.stream;
  const limit = Math.max(1000, timeoutMs);
  const isWaiting = () => !(client as unknown as { readyForQuery: boolean }).readyForQuery;
  const onSilence = () => {
    const received = socket.bytesRead;
    void (isWaiting() ? isWorking(processID, config) : Promise.resolve(true)).then((working) => {
      if (!working && isWaiting() && socket.bytesRead === received)
        socket.destroy(new Error('timeout: the server went silent'));
      else if (socket.listeners('timeout').includes(onSilence)) socket.setTimeout(limit);
    });
  };
  socket.setTimeout(limit).on('timeout', onSilence);
  return () => void socket.setTimeout(0).off('timeout', onSilence);
}

async function isWorking(processId: number, config: pg.ClientConfig): Promise<boolean> {
  const probe = new pg.Client({ ...config, connectionTimeoutMillis: 2000, query_timeout: 2000 }).on(
    'error',
    () => undefined,
  );
  try {
    await probe.connect();
    return (
      (await probe.query("SELECT 1 FROM pg_stat_activity WHERE pid = $1 AND state = 'active'", [processId]))
        .rowCount === 1
    );
  } catch {
    return false;
  } finally {
    void probe.end();
  }
}
