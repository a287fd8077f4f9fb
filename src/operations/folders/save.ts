import { mapValues } from '../../base/collections.js';
import { isFields } from '../../document/header/fields.js';
import { parseKey } from '../../document/keys.js';
import type { Content } from '../../store/write/staging.js';
import { files, type Staged } from '../core/byte-params.js';
import { inScope } from '../core/caller.js';
import { defineUnsharedWrite, fence } from '../core/operation.js';
import {
  checkLine,
  checkVersion,
  choice,
  flag,
  folder,
  integer,
  invalid,
  param,
  type Parsed,
  parsedLine,
  required,
} from '../core/params.js';
import { FolderIntake, type SavedChange } from './folder-intake.js';

/** A map from paths to texts. It may be as large as a folder. */
const byPath = (about: string, check: (value: string, name: string) => string) =>
  param<Record<string, string>, Record<string, string>>('map', about, (value, name) => {
    if (!isFields(value)) throw invalid(name, 'an object');
    return mapValues(value, (each) => check(checkLine(each, name), name));
  });

const paths = (about: string) =>
  param<readonly string[], string[]>('list', about, (value, name) => {
    if (!Array.isArray(value)) throw invalid(name, 'a list of paths');
    return value.map((path) => checkLine(path, name));
  });

const PARAMS = {
  prefix: folder('The folder of keys that the files belong to'),
  folder: required(
    parsedLine('An id for the folder, under which its conflicts are kept', (value, name) => {
      if (!/^[\w-]{1,100}$/.test(value)) throw invalid(name, 'at most 100 letters, digits and dashes');
      return value;
    }),
  ),
  bases: byPath('The version that each file last had in step with the store', checkVersion),
  gone: paths('The files that are no longer there'),
  moves: byPath('For each file that was renamed, its path among those that are gone', (path) => path),
  conflicted: paths('The files that were in conflict at the last save. One that is not sent is in conflict no longer'),
  seen: integer('The folder has seen the deletions up to this revision; by default all'),
  doubt: choice('Hold files that vanish or return to earlier versions: where there are several, or any', [
    'several',
    'any',
  ]),
  yes: flag('Store the files of purged keys'),
  on_conflict: choice('Open a conflict, which is the default, or only set the bytes aside', ['open', 'set_aside']),
  only_set_aside: flag('Change no key, and only keep the bytes readable'),
  claim: fence,
  dry_run: flag('Report what would happen, and write nothing'),
  files: required(files('The files that are new or edited, each with its path')),
};

export type SaveInput = Staged<Parsed<typeof PARAMS>>;

export const saveFiles = defineUnsharedWrite({
  summary: "Take in a folder's edits as one write, each merged with its head; a conflict holds back that file alone",
  role: 'writer',
  destructive: true,
  slow: true,
  params: PARAMS,
  source: () => 'outside',
  async run(input, context) {
    const { transaction, caller } = context;
    const { prefix = '', bases = {} } = input;
    const change = (path: string, content?: Content): SavedChange => ({
      path,
      key: parseKey(prefix + path),
      content,
      base: Object.hasOwn(bases, path) ? bases[path] : undefined,
    });
    const changes = [
      ...(input.gone ?? []).map((path) => change(path)),
      ...input.files.map(({ path, content }) => change(path, content)),
    ];
    const conflicted = (input.conflicted ?? []).map((path) => parseKey(prefix + path));
    const saving = new FolderIntake(context, input);
    const allowed = saving.withinScope(changes);
    await transaction.preload(allowed.map(({ key }) => key));
    if (input.only_set_aside) await saving.setAside(allowed);
    else
      await saving.takeIn(
        allowed,
        conflicted.filter((key) => inScope(caller, key)),
      );
    const revision = transaction.changes.length > 0 ? transaction.revision : transaction.state.revision;
    return { ...saving.counts, revision, dry_run: input.dry_run, files: saving.outcomes };
  },
});
