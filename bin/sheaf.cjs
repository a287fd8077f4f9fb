#!/usr/bin/env node
'use strict';
// Starts the CLI from V8's code cache, which saves most of the time that Sheaf would add to Node's own start.
const fs = require('node:fs');
const { Script } = require('node:vm');

const dist = `${__dirname}/../dist`;
const cacheHome = process.env.XDG_CACHE_HOME || (process.env.HOME && `${process.env.HOME}/.cache`);
const modules = new Map();
/** For each script: where its cache goes, and what that was found to hold. */
const scripts = [];
/** A cache starts with a byte for each of a script's modules, which says whether its code is in there. */
const MODULE_MARKS = 1024;
let cachePrefix;

/**
 * Compiled code is trusted only where nobody but this user could have written it. V8 would run it even if it were
 * damaged, so the file holds it twice, and the copies must agree.
 */
function readCache(path) {
  try {
    const fd = fs.openSync(path, 'r');
    const { uid, mode, size } = fs.fstatSync(fd);
    const bytes = Buffer.allocUnsafeSlow(size);
    const isOwn = uid === process.geteuid() && (mode & 0o022) === 0 && fs.readSync(fd, bytes) === size;
    fs.closeSync(fd);
    const code = bytes.subarray(0, size >> 1);
    return isOwn && size > 0 && code.equals(bytes.subarray(size >> 1)) ? code : undefined;
  } catch {
    // With no cache the code is compiled as usual.
    return undefined;
  }
}

function commandNamedInArgs(commands) {
  const firstArgs = ` ${process.argv.slice(2, 8).join(' ')} `;
  return commands.find((words) => firstArgs.includes(` ${words} `));
}

function load(name) {
  if (!name.startsWith('./')) return require(name);
  if (modules.has(name)) return modules.get(name).exports;
  const filename = `${dist}/${name}`;
  const source = fs.readFileSync(filename, 'latin1');
  if (cachePrefix === undefined) {
    // The first line names the build and its commands. Each command has its own cache, of the code that it runs.
    const [, build, ...commands] = source.slice(0, source.indexOf('\n')).split('|');
    const command = commandNamedInArgs(commands) ?? '';
    cachePrefix = `${cacheHome}/sheaf/${build}-${process.version}-${process.arch}/${command.replace(' ', '-')}`;
  }
  const cachePath = `${cachePrefix}.${name.slice(2)}`;
  const cache = cacheHome ? readCache(cachePath) : undefined;
  const cachedData = cache?.subarray(MODULE_MARKS);
  const script = new Script(`(function(module,exports,require,__filename){${source}\n})`, { filename, cachedData });
  const isCached = cache !== undefined && !script.cachedDataRejected;
  const marks = isCached ? cache.subarray(0, MODULE_MARKS) : Buffer.alloc(MODULE_MARKS);
  const module = { exports: {}, marks };
  scripts.push({ cachePath, script, marks, before: isCached ? marks.toString('latin1') : undefined });
  modules.set(name, module);
  script.runInThisContext()(module, module.exports, load, filename);
  return module.exports;
}

process.exitCode = 1;
load('./cli.cjs')
  .main()
  .then((status) => {
    // A run that reached new modules, as the first one with a working folder does, adds them to the cache.
    const outdated = scripts.filter(({ marks, before }) => marks.toString('latin1') !== before);
    if (status === 0 && cacheHome && outdated.length > 0) require('../dist/save-cache.cjs').saveCaches(outdated);
    process.exit(status);
  });
