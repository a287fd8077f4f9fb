import { readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { relative } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { usage } from '../../base/errors.js';
import { findEnclosingRepository, gitFoldersOf, nearestHolding } from '../../store/layout.js';

/** Where they disagree, the later one wins. */
export const IGNORE_FILES = ['.gitignore', '.sheafignore'];

/** The patterns of one folder. `path` leads from it to the folder that is being listed. */
interface Level {
  patterns: Ignore;
  path: string;
  /** The files that they come from. */
  files: IgnoreFile[];
}

export interface IgnoreFile {
  path: string;
  stats: Stats;
}

const noPatterns = () => ignore({ ignorecase: false, allowRelativePaths: true });

/** A file that cannot be read is an error, since what it would exclude must not be taken in. */
function levelsOf(files: readonly string[]): Level[] {
  const present = files.flatMap((path) => {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.isFile() ? { path, stats } : [];
  });
  if (present.length === 0) return [];
  const patterns = noPatterns();
  for (const { path: file } of present) {
    const bytes = readFileSync(file);
    if (bytes.includes(0)) throw usage(`${file} is not UTF-8, and may be UTF-16; save it as UTF-8`);
    patterns.add(new TextDecoder().decode(bytes).normalize('NFC'));
  }
  return [{ patterns, path: '', files: present }];
}

/** What Git's rules exclude from one folder. */
export class IgnoreRules {
  /** From the outermost in. */
  private constructor(private readonly levels: readonly Level[]) {}

  /**
   * The rules that reach a folder from those above it, as far as the top of its Git repository, or else of its bundle.
   * There are none where the folder is itself ignored.
   */
  static above(folder: string): IgnoreRules {
    const root = realpathSync(folder);
    const repository = findEnclosingRepository(root);
    let path = repository ?? nearestHolding('.sheaf', root) ?? root;
    let rules = new IgnoreRules(
      repository === undefined ? [] : levelsOf([`${gitFoldersOf(repository).common}/info/exclude`]),
    );
    for (const name of relative(path, root).split('/').filter(Boolean)) {
      rules = rules.withFilesOf(path);
      if (rules.excludes(`${name}/`)) return new IgnoreRules([]);
      rules = rules.inside(name);
      path = `${path}/${name}`;
    }
    return rules;
  }

  /** These rules, and those of the folder's own ignore files. */
  withFilesOf(folder: string, names: readonly string[] = IGNORE_FILES): IgnoreRules {
    return new IgnoreRules([...this.levels, ...levelsOf(names.map((name) => `${folder}/${name}`))]);
  }

  get files(): IgnoreFile[] {
    return this.levels.flatMap(({ files }) => files);
  }

  /** A folder's name has a final `/`. */
  excludes(name: string): boolean {
    for (const { patterns, path } of this.levels.toReversed()) {
      const { ignored, unignored } = patterns.test(path + name.normalize('NFC'));
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  /** The rules that reach an inner folder which they do not exclude. */
  inside(name: string): IgnoreRules {
    const levels = this.levels.map(({ patterns, path: outer, files }) => {
      const path = `${outer}${name.normalize('NFC')}/`;
      if (!patterns.ignores(path)) return { patterns, path, files };
      // An inner ignore file has overruled this one about the folder, which must not count against its files.
      return {
        patterns: noPatterns()
          .add(patterns)
          .add(`!/${path.replace(/[*?[\]\\ ]/g, '\\$&')}`),
        path,
        files,
      };
    });
    return new IgnoreRules(levels);
  }
}
