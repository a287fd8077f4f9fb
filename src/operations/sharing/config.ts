import { usage } from '../../base/errors.js';
import { absoluteRemote, checkBranch, checkRemote, redact } from '../../git/remote-url.js';
import { addAuditEvent } from '../../store/queries/audit.js';
import { readSettings, saveSettings, type SyncSettings } from '../../store/queries/settings.js';
import { defineRead, defineTask } from '../core/operation.js';
import { checkInteger, choice, invalid, line, list, prefix, required } from '../core/params.js';

const NAMES = ['sync.url', 'sync.branch', 'sync.max_bytes', 'sync.exclude'] as const;

function shown({ url, branch, max_bytes, exclude }: SyncSettings) {
  return {
    'sync.url': url && redact(url),
    'sync.branch': branch,
    'sync.max_bytes': max_bytes,
    'sync.exclude': exclude,
  };
}

/** Prefixes between commas, or a JSON list for those that hold a comma. */
function parsePrefixes(text: string, name: string): string[] {
  let items: unknown = text.split(',').map((item) => item.trim());
  try {
    if (text.startsWith('[')) items = JSON.parse(text);
  } catch {
    throw invalid(name, 'prefixes between commas, or a JSON list of them');
  }
  return list('')
    .parse(items, name)
    .map((item) => prefix('').parse(item, name))
    .filter((item) => item !== '');
}

export const configGet = defineRead({
  summary: "Show this bundle's settings",
  role: 'reader',
  wholeStore: true,
  localOnly: true,
  params: { name: choice('One setting; by default all', NAMES) },
  async run({ name }, { snapshot }) {
    const settings = shown(await readSettings(snapshot));
    return name === undefined ? { settings } : { name, value: settings[name] };
  },
});

export const configSet = defineTask({
  summary: "Change one of this bundle's settings",
  role: 'admin',
  wholeStore: true,
  localOnly: true,
  params: { name: required(choice('The setting', NAMES)), value: required(line('Its new value')) },
  run({ name, value }, { store, git, actor }) {
    const change = (current: SyncSettings): Partial<SyncSettings> => {
      if (name === 'sync.url') return { url: absoluteRemote(checkRemote(value), git.workingFolder) };
      if (name === 'sync.max_bytes') return { max_bytes: checkInteger(value, name) };
      if (name === 'sync.branch') {
        if (current.mode !== null && value !== current.branch)
          throw usage('a shared bundle changes its branch with sync --establish --branch, which publishes it there', {
            help: ['sync', '--help'],
          });
        return { branch: checkBranch(value) };
      }
      const exclude = parsePrefixes(value, name);
      return {
        exclude,
        rescan: [...new Set([...current.rescan, ...current.exclude.filter((old) => !exclude.includes(old))])],
      };
    };
    // A sync that is under way must end with the settings that it began with.
    return store.exclusive('sync', () =>
      store.write(async (transaction) => {
        const current = await readSettings(transaction);
        const changed = change(current);
        await saveSettings(transaction, changed);
        const updated = { ...current, ...changed };
        const receipt = {
          name,
          value: shown(updated)[name],
          changed: JSON.stringify(updated) !== JSON.stringify(current),
        };
        if (receipt.changed)
          await addAuditEvent(transaction, {
            actor,
            action: 'config set',
            subject: name,
            detail: String(receipt.value),
          });
        return receipt;
      }),
    );
  },
});
