import { linkClone } from '../../git/establish.js';
import { checkBranch, checkRemote } from '../../git/remote-url.js';
import { synchronise } from '../../git/sync.js';
import { moveToPostgres } from '../../store/upkeep/move-to-postgres.js';
import { defineTask, type Operation } from '../core/operation.js';
import { line, parsedLine, required } from '../core/params.js';

export const DATABASE = {
  database: line('A PostgreSQL URL, such as postgres://user@host/database'),
  schema: line("The schema for this bundle's tables (default sheaf)"),
};
export const DEFAULT_SCHEMA = 'sheaf';

const migrate = defineTask({
  summary: 'Move a SQLite bundle to PostgreSQL, whole and verified',
  role: 'admin',
  wholeStore: true,
  localOnly: true,
  params: { ...DATABASE, database: required(DATABASE.database) },
  async run({ database: url, schema = DEFAULT_SCHEMA }, { store, timeoutMs, progress }) {
    progress('Copying');
    return {
      migrate: 'moved' as const,
      schema,
      ...(await moveToPostgres(store, { url, schema }, timeoutMs)),
    };
  },
});

const clone = defineTask({
  summary: 'Make a bundle from a shared branch, or from any branch of plain files',
  role: 'admin',
  wholeStore: true,
  localOnly: true,
  params: {
    url: required(parsedLine('The Git remote', checkRemote)),
    branch: parsedLine('The branch (default sheaf)', checkBranch),
  },
  async run({ url, branch }, context) {
    const receipt = await synchronise(context, { pullOnly: true }, (session) => linkClone(session, url, branch));
    return { clone: 'created' as const, root: context.store.layout.root, ...receipt };
  },
});

/** These make or replace the store that they run on, so no open bundle offers them. */
export const CREATING_OPERATIONS: Readonly<Record<'clone' | 'migrate', Operation>> = { clone, migrate };
