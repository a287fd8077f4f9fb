// A loopback proxy in front of a test's PostgreSQL, which can fail as a network does. It needs sslmode=disable.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** The simple-query message with which a write ends. */
const COMMIT = Buffer.from('Q\0\0\0\x0bCOMMIT\0', 'latin1');

export async function startProxy(postgres) {
  const sockets = new Set();
  let trap;
  const server = createServer((client) => {
    const upstream = connect(postgres.port, '127.0.0.1');
    let fault;
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    for (const socket of [client, upstream]) {
      sockets.add(socket.setNoDelay().on('error', cut).on('close', cut));
    }
    client.on('data', (chunk) => {
      if (trap && chunk.includes(trap.bytes)) {
        trap.spring();
        [fault, trap] = [trap.fault, undefined];
      }
      if (fault === 'lose the request') cut();
      else upstream.write(chunk);
    });
    upstream.on('data', (chunk) => {
      if (fault === 'lose the reply') cut();
      else if (fault !== 'go silent') client.write(chunk);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `${postgres.url.replace(`:${postgres.port}/`, `:${server.address().port}/`)}?sslmode=disable`,
    /** When a client next sends those bytes, resolves and will `lose the request`, `lose the reply` or `go silent`. */
    failOnce(fault, bytes = COMMIT) {
      return new Promise((spring) => (trap = { fault, bytes, spring }));
    },
    close() {
      for (const socket of sockets) socket.destroy();
      return once(server.close(), 'close');
    },
  };
}
