// A target makes a fresh bundle whose one member is the admin `ops`, and gives the ways to call it with that member's token.
import { openBundle } from '../../dist/index.js';
import { newBundle, startServer, temporaryFolder, Workplace } from '../support/cli.js';

async function bundleWithAdmin(initFlags) {
  const owner = await newBundle(...(await initFlags()));
  const library = await openBundle(owner.dir);
  await library.call('member.add', { name: 'ops', role: 'admin' });
  const { token } = await library.call('token.create', { member: 'ops', expires_in: 'never' });
  await library.close();
  return { owner, token };
}

/**
 * `initFlags` gives the flags of `init`, anew for each bundle. `create` resolves to `{ library, cli, owner, close }`:
 * the open bundle, a workplace whose commands reach it, and its own folder with no token.
 */
export function localTarget(initFlags = () => []) {
  return {
    executor: 'local',
    async create() {
      const { owner, token } = await bundleWithAdmin(initFlags);
      const library = await openBundle({ dir: owner.dir, token });
      const cli = new Workplace(temporaryFolder(), { SHEAF_DIR: owner.dir, SHEAF_TOKEN: token });
      return { library, cli, owner, close: () => library.close() };
    },
  };
}

/** The same, through `sheaf serve` on loopback. */
export function serverTarget(initFlags = () => []) {
  return {
    executor: 'remote',
    async create() {
      const { owner, token } = await bundleWithAdmin(initFlags);
      const server = await startServer(owner);
      const library = await openBundle({ remote: server.url, token });
      const cli = new Workplace(temporaryFolder(), { SHEAF_REMOTE: server.url, SHEAF_TOKEN: token });
      return { library, cli, owner, close: () => library.close().then(() => server.stop()) };
    },
  };
}
