// What a bundle would do if it ran one request at a time. Each model gives the state after a request, or undefined
// where it could not have had that answer.
import { versionOf } from '../../test/support/cli.js';

/** One key. Its state is the head's version, or null, and the revision of the last change. */
export const register = {
  start: { version: null, revision: 0 },

  step(state, { op, content, expected_version: expected }, { code, actual, ...receipt }) {
    const unchangedIf = (holds) => (holds ? state : undefined);
    const refused = (wanted) => unchangedIf(code === wanted && actual === state.version);
    const changedTo = (version) =>
      receipt.revision > state.revision ? { version, revision: receipt.revision } : undefined;
    const isCurrent = receipt.version === state.version && receipt.revision === state.revision;
    const isAbsent = state.version === null;
    if (op === 'pull')
      return unchangedIf(isAbsent ? code === 'NOT_FOUND' : isCurrent && versionOf(receipt.content) === state.version);
    if (op === 'delete' && isAbsent) return unchangedIf(receipt.deleted === false);
    if (expected !== undefined && expected !== state.version) return refused('STALE_HEAD');
    if (op === 'delete') return receipt.deleted ? changedTo(null) : undefined;
    if (expected === undefined && !isAbsent) return refused('ALREADY_EXISTS');
    const version = versionOf(content);
    if (version === state.version) return unchangedIf(receipt.changed === false && isCurrent);
    return receipt.changed && receipt.version === version ? changedTo(version) : undefined;
  },
};

export const ADMINS = ['editor', 'nightly', 'ops'];

/** The roster. Its state is the names of the admins, in order. */
export const roster = {
  start: ADMINS,

  step(admins, { name, role }, { code, changed }) {
    const next = ADMINS.filter((member) => (member === name ? role === 'admin' : admins.includes(member)));
    if (next.length === 0) return code === 'LAST_ADMIN' ? admins : undefined;
    return changed === (next.length !== admins.length) ? next : undefined;
  },
};
