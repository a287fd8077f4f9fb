import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { openBundle } from '../../dist/index.js';
import { environment, newBundle } from '../support/cli.js';

export const documentOf = (fields, body = '') => `---\n${stringify(fields)}---\n${body}`;

export const TASK = {
  type: 'Kind',
  governs: 'Task',
  path: 'tasks/',
  schema: {
    required: ['title', 'status'],
    properties: {
      status: { enum: ['open', 'blocked', 'done', 'dropped'], default: 'open' },
      priority: { type: 'integer', minimum: 0, maximum: 4 },
      due: { type: 'string', format: 'date' },
    },
  },
  refs: { depends_on: 'Task', owner: 'member' },
  workflow: {
    field: 'status',
    open: ['open'],
    done: ['done', 'dropped'],
    blocked_by: 'depends_on',
    order: ['priority'],
  },
};

export const task = (fields = {}, body = '') =>
  documentOf({ type: 'Task', title: 'T', status: 'open', ...fields }, body);

/** A bundle with one kind. `cli` runs the command in it, and the rest goes through the library. */
export class Board {
  static async of(kind = TASK, cli) {
    const board = await new Board().open(cli ?? (await newBundle()));
    if (kind) await board.put('kinds/task.md', documentOf(kind));
    return board;
  }

  async open(cli, options = {}) {
    this.cli = cli;
    this.bundle = await openBundle({ dir: cli.dir, gitEnvironment: environment(), ...options });
    onTestFinished(() => this.bundle.close());
    return this;
  }

  /** The same bundle, for a member who is added with this role. */
  async as(name, role, prefix) {
    await this.call('member.add', { name: 'ops', role: 'admin' });
    await this.call('member.add', { name, role });
    const { token } = await this.call('token.create', { member: name, prefix });
    return new Board().open(this.cli, { token });
  }

  call(op, input) {
    return this.bundle.call(op, input);
  }

  /** The error of a call that must fail. */
  async refusal(op, input) {
    const { error, result } = await this.bundle.envelope(op, input);
    if (!error) throw new Error(`${op} succeeded: ${JSON.stringify(result)}`);
    return error;
  }

  put(doc_key, content, more = {}) {
    return this.call('promote', { doc_key, content, force: true, ...more });
  }

  import(files) {
    return this.call('import', {
      files: Object.entries(files).map(([path, content]) => ({ path, content })),
      force: true,
    });
  }

  async text(doc_key) {
    return Buffer.from(await (await this.call('pull', { doc_key })).bytes()).toString();
  }

  async ready(more = {}) {
    return (await this.call('list', { ready: true, ...more })).docs.map(({ id }) => id);
  }

  async invalid() {
    return (await this.call('status', { limit: 0 })).first.invalid.map(({ id }) => id);
  }
}
