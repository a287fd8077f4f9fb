// Servers, tokens and raw HTTP for the tests of this folder. Everything listens on loopback.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { initBundle } from '../../dist/index.js';
import { temporaryFolder, Workplace } from '../support/cli.js';

/** Whether tests that need a program are to be skipped. */
export const lacks = (...programs) =>
  !process.env.CI && programs.some((program) => spawnSync('bash', ['-c', `command -v ${program}`]).status !== 0);

/** A bundle with the members `ops` (admin), `editor` (writer) and `viewer` (reader), at revision 1. */
export async function newTeam() {
  const place = new Workplace(temporaryFolder());
  const owner = await initBundle(place.dir);
  const members = Object.entries({ ops: 'admin', editor: 'writer', viewer: 'reader' });
  await owner.call('batch', { requests: members.map(([name, role]) => ({ op: 'member.add', name, role })) });
  const issue = (member, options) => owner.call('token.create', { member, ...options });
  return { place, owner, issue, token: (await issue('ops')).token };
}

/** A team's bundle, served. `cli` reaches it with the admin's token. The flags go to `serve`. */
export async function newServedTeam(...flags) {
  const team = await newTeam();
  const { child, ended } = team.place.start(['serve', '--port', 0, '--json', ...flags]);
  const { url } = JSON.parse((await once(child.stdout, 'data'))[0]);
  const http = (method, path, options) => send(url, method, path, { token: team.token, ...options });
  return {
    ...team,
    url,
    child,
    ended,
    http,
    cli: new Workplace(temporaryFolder(), { SHEAF_REMOTE: url, SHEAF_TOKEN: team.token }),
    /** The envelope of an operation. A token of null is none. */
    op: async (name, input = {}, token = team.token) =>
      (await http('POST', `/v1/ops/${name}`, { token, body: JSON.stringify(input) })).json(),
    async close() {
      child.kill();
      await team.owner.close();
      return ended;
    },
  };
}

/** Starts a request whose path is sent exactly as it is given. The caller ends `outgoing`. */
export function begin(url, method, path, { token, headers } = {}) {
  const authorization = token && { authorization: `Bearer ${token}` };
  const outgoing = request(url, { method, path, agent: false, headers: { ...authorization, ...headers } });
  const answered = new Promise((resolve, reject) => outgoing.on('response', resolve).on('error', reject));
  const reply = answered.then(async (incoming) => {
    const bytes = await buffer(incoming);
    return { status: incoming.statusCode, headers: incoming.headers, bytes, json: () => JSON.parse(bytes) };
  });
  return { outgoing, reply };
}

export function send(url, method, path, options = {}) {
  const { outgoing, reply } = begin(url, method, path, options);
  outgoing.end(options.body);
  return reply;
}

/** Sends text on a connection that it leaves open, and resolves to all that comes back before the server closes it. */
export async function sendRaw(url, text) {
  const socket = connect(new URL(url).port, '127.0.0.1');
  let received = '';
  socket.on('data', (chunk) => (received += chunk)).write(text);
  await new Promise((resolve) => socket.on('error', () => undefined).on('close', resolve));
  return received;
}

/** A server that handles each request with `handle`. `requests` are those that it has had. */
export async function startStandIn(handle) {
  const requests = [];
  const server = createServer((incoming, outgoing) => handle(incoming, outgoing, requests.push(incoming)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    close() {
      server.closeAllConnections();
      return once(server.close(), 'close');
    },
  };
}

/**
 * A proxy that holds each message whole. `onRequest` and `onReply` get a body and the request's number, from 1, and
 * return the body to pass on. Where `onReply` returns nothing, the reply is lost with its connection.
 */
export function startProxy(url, { onRequest = (body) => body, onReply = (body) => body, strip = '' }) {
  return startStandIn(async (incoming, outgoing, number) => {
    const body = onRequest(await buffer(incoming), number);
    const path = incoming.url.slice(strip.length);
    const { status, headers, bytes } = await send(url, incoming.method, path, { headers: incoming.headers, body });
    const reply = onReply(bytes, number);
    if (reply) outgoing.writeHead(status, headers).end(reply);
    else outgoing.destroy();
  });
}

export function filesUnder(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}

/** For `expect.poll`, which must outlast a loaded machine. */
export const PATIENTLY = { timeout: 120_000, interval: 20 };
