import { compareText } from '../../document/header/ordering.js';
import { ROSTER_KEY } from '../../document/keys.js';
import { conflictsOfFolder, departuresOf, headsOfKeys, keysChangedBy } from '../../store/queries/folders.js';
import { keysChangedAfter } from '../../store/queries/history.js';
import { objectsUnder } from '../../store/queries/objects.js';
import { inScope } from '../core/caller.js';
import { defineRead } from '../core/operation.js';
import { folder, integer, line, list } from '../core/params.js';

export const exportManifest = defineRead({
  summary: 'List every object under a folder with its version, at one revision',
  role: 'reader',
  params: { prefix: folder('The folder of keys to export; it is taken off their paths') },
  scans: true,
  async run({ prefix = '' }, { snapshot, caller }) {
    const { store_id: store, revision } = snapshot.state;
    return { store, prefix, revision, objects: await objectsUnder(snapshot, [prefix, caller.scope]) };
  },
});

export const saveHeads = defineRead({
  summary: 'List the heads that a folder has yet to follow',
  role: 'reader',
  params: {
    prefix: folder('The folder of keys'),
    since: integer('Only keys that changed after this revision, if history still tells which those are'),
    keys: list('With since: these keys too'),
    folder: line('Also list the conflicts of the folder with this id, open or just resolved'),
    trace: line('With since: also list the keys that the write with this trace id changed'),
  },
  scans: true,
  async run({ prefix = '', since, keys = [], folder: folderId, trace }, { snapshot, caller }) {
    const { store_id: store, revision, floor, shared } = snapshot.state;
    const isVisible = (key: string) => key.startsWith(prefix) && inScope(caller, key) && key !== ROSTER_KEY;
    const whole = since === undefined || since < floor;
    const changed = whole || since >= revision ? [] : await keysChangedAfter(snapshot, since);
    const asked = [...new Set([...changed, ...keys])].filter(isVisible).sort(compareText);
    const heads = whole ? await objectsUnder(snapshot, [prefix, caller.scope]) : await headsOfKeys(snapshot, asked);
    const live = new Set(whole ? [] : heads.map(({ key }) => key));
    const gone = whole ? [] : asked.filter((key) => !live.has(key));
    const purged = (await departuresOf(snapshot, gone)).filter(({ action }) => action === 'purged');
    const landed = trace === undefined ? [] : await keysChangedBy(snapshot, trace, since ?? 0);
    const conflicts = folderId === undefined ? [] : await conflictsOfFolder(snapshot, folderId);
    return {
      store,
      revision,
      shared: shared !== 0,
      /** Every head is listed, so any other key is gone. */
      whole,
      heads: [...heads.map(({ key, version }) => ({ key, version })), ...gone.map((key) => ({ key, version: null }))],
      purged: purged.map(({ key }) => key),
      landed: landed.filter(isVisible),
      conflicts: conflicts
        .filter(({ key }) => isVisible(key))
        .map(({ key, settled }) => ({ key, settled: settled !== 0 })),
    };
  },
});
