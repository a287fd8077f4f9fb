import { connect } from 'node:net';
import { BIN, environment, startServer, Workplace } from '../test/support/cli.js';
import { execFileSync } from 'node:child_process';
import { timeCall, timeSheaf } from './measure.js';
import { conditionalWrites } from './requests.js';

export const CONNECTIONS = 32;

/** Serves a bundle, with a token for an admin. */
export async function serveWithToken(bundle, env) {
  timeSheaf(bundle, ['member', 'add', 'ops', '--role', 'admin']);
  const { token } = JSON.parse(
    execFileSync(process.execPath, [BIN, 'token', 'create', 'ops', '--json'], { cwd: bundle, env: environment() }),
  );
  const server = await startServer(new Workplace(bundle, env));
  server.child.stderr.removeAllListeners('data').resume();
  return { ...server, token };
}

export function httpRequest(method, path, token, headers = '', body = Buffer.alloc(0)) {
  const head = `${method} ${path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\n${headers}`;
  return Buffer.concat([
    Buffer.from(`${head}${method === 'GET' ? '' : `Content-Length: ${body.length}\r\n`}\r\n`),
    body,
  ]);
}

/** Sends each request when the one before has been answered. It reads raw sockets, so that the client is not the limit. */
function converse(url, requests) {
  return new Promise((resolve, reject) => {
    let [sent, remaining] = [0, 0];
    const next = () => (sent < requests.length ? socket.write(requests[sent++]) : resolve(socket.destroy()));
    const socket = connect({ host: '127.0.0.1', port: new URL(url).port, noDelay: true }, next).on('error', reject);
    socket.on('data', (chunk) => {
      if (remaining === 0) {
        const head = chunk.latin1Slice(0, chunk.indexOf('\r\n\r\n') + 4);
        if (!head.startsWith('HTTP/1.1 20')) reject(new Error(chunk.toString()));
        remaining = head.length + Number(/content-length: (\d+)/i.exec(head)[1]);
      }
      if ((remaining -= chunk.length) === 0) next();
    });
  });
}

/** Requests a second. Request `n` goes on connection `n % connections`. */
export async function requestRate(url, requests, connections = CONNECTIONS) {
  const shares = Array.from({ length: connections }, (_, own) =>
    requests.filter((_request, at) => at % connections === own),
  );
  return (requests.length / (await timeCall(() => Promise.all(shares.map((share) => converse(url, share)))))) * 1000;
}

/** `documents` must be a multiple of the connections, so that each key's writes stay in order. */
export async function putRate(bundle, count, documents) {
  const { url, token, stop } = await serveWithToken(bundle);
  const requests = [...conditionalWrites(count, documents)].map(({ doc_key, content, expected_version }) =>
    httpRequest('PUT', `/v1/objects/${doc_key}`, token, `If-Match: "${expected_version}"\r\n`, content),
  );
  return requestRate(url, requests).finally(stop);
}
