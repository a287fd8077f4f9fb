import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { initBundle } from '../../dist/index.js';
import { environment, temporaryFolder, Workplace } from '../support/cli.js';

/** A new bundle that holds `files` as its first revision: `bundle` is the library's handle, and `cli` runs commands. */
export async function bundleWith(files = {}) {
  const dir = temporaryFolder();
  const bundle = await initBundle(dir, { gitEnvironment: environment() });
  onTestFinished(() => bundle.close());
  await bundle.call('import', { files: Object.entries(files).map(([path, content]) => ({ path, content })) });
  return {
    dir,
    bundle,
    cli: new Workplace(dir),
    put: (key, content) => bundle.call('promote', { doc_key: key, content, force: true }),
    text: async (key, at) => (await (await bundle.call('pull', { doc_key: key, at })).bytes()).toString(),
  };
}

export const note = (body, header = '') => `---\ntype: Note\n${header}---\n${body}`;
export const jsonLines = (requests) => requests.map((request) => `${JSON.stringify(request)}\n`).join('');
export const parseLines = (text) => text.match(/[^\n]+\n/g)?.map((line) => JSON.parse(line)) ?? [];

export function failsWith(call, code, details = {}) {
  return expect(call).rejects.toMatchObject({ name: 'SheafError', code, details });
}

/** Starts a command that keeps running. `next` resolves to its next line of JSON, and `ask` sends one first. */
export function converse(cli, args) {
  const { child, ended } = cli.start(args, { input: 'open' });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  const ask = (request) => {
    child.stdin.write(jsonLines([request]));
    return next();
  };
  return { child, ended, next, ask };
}
