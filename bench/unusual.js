// Each operation through each interface, on inputs unlike those of the other groups. There are no targets: look for outliers.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { initBundle } from '../dist/index.js';
import { temporaryFolder } from '../test/support/cli.js';
import { bodyOf } from './corpus.js';
import { bareRemote } from './git-baselines.js';
import { serveWithToken } from './http-load.js';
import { inTurn, timeCall, timeEmptyNode, timeSheaf } from './measure.js';
import { openConversation } from './requests.js';
import { MCP_GREETING, rpcLine } from './server.js';

const DEEP = `${'level/'.repeat(100)}leaf`;
const OPERANDS = ['id', 'new_id', 'from', 'to', 'words', 'name', 'member', 'revision'];
const tiny = (number) => `---\ntype: Note\nn: ${number}\n---\n`;

async function fill(bundle) {
  const flat = Array.from({ length: 100_000 }, (_, number) => ({ path: `flat/${number}.md`, content: tiny(number) }));
  const prose = Array.from({ length: 16_000 }, (_, number) => bodyOf(number, 1000)).join('\n');
  const others = {
    'tiny.md': tiny(0),
    'long.md': tiny(0),
    [`${DEEP}.md`]: tiny(0),
    'huge.md': tiny(0) + prose.slice(0, 30 * 2 ** 20),
  };
  await bundle.call('import', {
    files: [...flat, ...Object.entries(others).map(([path, content]) => ({ path, content }))],
  });
  await bundle.call('batch', {
    requests: Array.from({ length: 1000 }, (_, at) => ({ op: 'member.add', name: `member-${at}`, role: 'admin' })),
  });
  await Promise.all(
    Array.from({ length: 10_000 }, (_, at) => bundle.call('doc.update', { id: 'long', set: { n: at + 1 } })),
  );
}

/** The input, the operation, and its arguments for the nth call. */
const CASES = [
  ['tiny', 'doc.read', () => ({ id: 'tiny' })],
  ['tiny', 'doc.update', (n) => ({ id: 'tiny', title: `Title ${n}` })],
  ['tiny', 'link.add', (n) => ({ from: 'tiny', to: `flat/${n}` })],
  ['tiny', 'doc.diff', () => ({ id: 'tiny' })],
  ['100 folders deep', 'doc.write', (n) => ({ id: `${DEEP}-${n}`, body: 'Deep.' })],
  ['100 folders deep', 'doc.read', () => ({ id: DEEP })],
  ['100,000 in a folder', 'doc.write', (n) => ({ id: `flat/new-${n}`, body: 'New.' })],
  ['100,000 in a folder', 'doc.move', (n) => ({ id: `flat/${50_000 + n}`, new_id: `flat/moved-${n}` })],
  ['100,000 in a folder', 'doc.delete', (n) => ({ id: `flat/${60_000 + n}` })],
  ['100,000 in a folder', 'list', () => ({ prefix: 'flat/' })],
  ['100,000 in a folder, by a range', 'list', () => ({ where: ['n>99000'] })],
  ['100,000 in a folder, sorted', 'list', () => ({ sort: 'n' })],
  ['100,000 in a folder', 'blobs', () => ({})],
  ['100,000 in a folder', 'search', (n) => ({ words: `${70_000 + n}` })],
  ['100,000 in a folder', 'link.list', () => ({})],
  ['100,000 in a folder', 'status', () => ({})],
  ['10,000 versions', 'doc.history', () => ({ id: 'long' })],
  ['10,000 versions', 'pull', () => ({ doc_key: 'long.md', at: 5000 })],
  ['10,000 versions', 'restore', (n) => ({ doc_key: 'long.md', to: 100 + n })],
  ['10,000 versions', 'changes', () => ({ since: 2 })],
  ['1,000 members', 'whoami', () => ({})],
  ['1,000 members', 'member.list', () => ({})],
  ['1,000 members', 'member.add', (n) => ({ name: `new-${n}`, role: 'reader' })],
  ['1,000 members', 'member.history', () => ({})],
  ['1,000 members', 'token.create', () => ({ member: 'member-1' })],
  ['30 MiB', 'doc.read', () => ({ id: 'huge' })],
  ['30 MiB', 'doc.update', (n) => ({ id: 'huge', title: `Title ${n}` })],
  ['30 MiB, its body', 'doc.update', (n) => ({ id: 'huge', append: `Line ${n}` })],
  ['30 MiB', 'doc.diff', () => ({ id: 'huge' })],
  ['30 MiB', 'link.show', () => ({ id: 'huge' })],
  ['30 MiB', 'search', () => ({ words: 'quince' })],
];

function commandLine(op, input) {
  const isOperand = (name) => OPERANDS.includes(name) && op !== 'restore';
  const words = Object.entries(input).flatMap(([name, value]) =>
    isOperand(name) ? [value] : [`--${name.replace('_', '-')}`, `${value}`],
  );
  return [...op.split('.'), ...words, ...(op === 'pull' ? ['--out', '-'] : [])];
}

async function eachInterface(dir, bundle) {
  const server = await serveWithToken(dir);
  const [batch, mcp] = [openConversation(dir, ['batch', '-']), openConversation(dir, ['mcp'])];
  await mcp.ask(MCP_GREETING);
  const tools = JSON.parse(await mcp.ask(rpcLine(1, 'tools/list'))).result.tools.map(({ name }) => name);
  let calls = 1;
  const post = async (op, input) => {
    const response = await fetch(`${server.url}/v1/ops/${op}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${server.token}`, connection: 'close' },
      body: JSON.stringify(input),
    });
    const body = await response.arrayBuffer();
    if (!response.ok) throw new Error(Buffer.from(body).toString());
  };
  console.log('| Milliseconds a call | CLI | `batch` | HTTP | MCP | Library |\n|---|---|---|---|---|---|');
  console.log(`| An empty Node script | ${(await inTurn(9, timeEmptyNode))[0].toPrecision(2)} | | | | |`);
  for (const [about, op, inputFor] of CASES) {
    const name = op.replace('.', '_');
    const ways = [
      (input) => timeSheaf(dir, commandLine(op, input)),
      (input) => batch.ask(`${JSON.stringify({ op, ...input })}\n`),
      (input) => post(op, input),
      tools.includes(name) &&
        !(op === 'doc.read' && about === '30 MiB') &&
        ((input) => mcp.ask(rpcLine(calls, 'tools/call', { name, arguments: input }))),
      (input) => bundle.call(op, input),
    ];
    const times = await inTurn(
      about.startsWith('30 MiB') ? 1 : 5,
      ...ways.map((way) => () => way && timeCall(() => way(inputFor(++calls)))),
    );
    console.log(
      `| \`${op.replace('.', ' ')}\`, ${about} | ${times.map((ms) => (ms ? Number(ms.toPrecision(2)) : 'not offered')).join(' | ')} |`,
    );
  }
  await Promise.all([batch.end(), mcp.end(), server.stop()]);
}

function wholeStore(dir) {
  const [remote, exported] = [bareRemote(), temporaryFolder()];
  const time = (work, ...args) => console.log(`| ${work} | ${(timeSheaf(dir, args) / 1000).toPrecision(2)} |`);
  console.log('\n| The whole of that bundle, through the CLI | Seconds |\n|---|---|');
  time('`export`', 'export', exported);
  writeFileSync(join(exported, 'tiny.md'), tiny(1));
  time('`import` of that, with one edit', 'import', exported);
  time('`sync --establish`', 'sync', '--establish', '--url', remote);
  timeSheaf(dir, ['doc', 'update', 'flat/99999', '--title', 'Changed']);
  time('`sync` of one change', 'sync');
  time('`clone`', 'clone', remote, temporaryFolder());
  time('`verify`', 'verify');
  time('`reindex`', 'reindex');
  time('`backup`', 'backup', '--out', temporaryFolder());
  time('`gc --keep-days 0`', 'gc', '--keep-days', 0, '--yes');
  time('`purge`', 'purge', '--doc-key', 'huge.md', '--yes');
}

export default async function unusual() {
  const dir = temporaryFolder();
  const bundle = await initBundle(dir);
  await fill(bundle);
  await eachInterface(dir, bundle);
  await bundle.close();
  wholeStore(dir);
}
