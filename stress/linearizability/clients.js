// The three ways in. Each client takes a request, and resolves to the same plain answer.
import { createInterface } from 'node:readline';
import { jsonLines } from '../trial.js';

function answerOf({ result = {}, error }, content) {
  if (error) return { code: error.code, actual: error.details.actual };
  const { version, revision, changed, deleted } = result;
  return { version, revision, changed, deleted, content };
}

export function cliClient(bundle) {
  return async ({ op, doc_key, content, expected_version, name, role }) => {
    const key = ['--doc-key', doc_key, ...(expected_version ? ['--expected-version', expected_version] : [])];
    const args = {
      pull: ['pull', ...key, '--out', '-'],
      promote: ['promote', '-', ...key],
      delete: ['delete', ...key],
      'member.set-role': ['member', 'set-role', name, role],
    }[op];
    const { stdout, stderr } = await bundle.run([...args, '--envelope'], { input: content });
    return op === 'pull' ? answerOf(JSON.parse(stderr), stdout) : answerOf(JSON.parse(stdout));
  };
}

/** Calls may overlap, and then share the process's commits. */
export function batchClient({ child, ended }) {
  const waiting = [];
  createInterface(child.stdout).on('line', (line) => waiting.shift().resolve(JSON.parse(line)));
  void ended.then(({ stderr }) => waiting.forEach(({ reject }) => reject(new Error(`batch has ended: ${stderr}`))));
  return async ({ content, ...request }) => {
    child.stdin.write(jsonLines([{ ...request, content_base64: content && btoa(content) }]));
    const envelope = await new Promise((resolve, reject) => waiting.push({ resolve, reject }));
    return answerOf(envelope, envelope.result?.content_base64 && atob(envelope.result.content_base64));
  };
}

export function httpClient(url, token) {
  return async ({ op, doc_key, content, expected_version }) => {
    const headers = { authorization: `Bearer ${token}` };
    if (expected_version) headers['if-match'] = `"${expected_version}"`;
    else if (op === 'promote') headers['if-none-match'] = '*';
    const method = { pull: 'GET', promote: 'PUT', delete: 'DELETE' }[op];
    // For text, fetch would add a content type, and a new type is a change.
    const body = content && Buffer.from(content);
    const response = await fetch(`${url}/v1/objects/${doc_key}`, { method, headers, body });
    if (op !== 'pull' || !response.ok) return answerOf(await response.json());
    const [version, revision] = ['etag', 'sheaf-revision'].map((name) => JSON.parse(response.headers.get(name)));
    return answerOf({ result: { version, revision } }, await response.text());
  };
}
