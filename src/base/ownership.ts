import { accessSync, closeSync, constants, fchmodSync, fchownSync, fstatSync, openSync } from 'node:fs';
import { codeOf } from './errors.js';

export interface Ownership {
  uid: number;
  gid: number;
  mode: number;
}

/** An id that `chown` leaves as it is. */
const UNCHANGED = -1;

/** Only root may give a file away, a user may choose only among their own groups, and some file systems keep neither. */
function wherePermitted(change: () => void): void {
  try {
    change();
  } catch (error) {
    if (!['EPERM', 'EINVAL', 'ENOTSUP'].includes(codeOf(error) ?? '')) throw error;
  }
}

export function setOwnership(fd: number, { uid, gid, mode }: Ownership): void {
  const present = fstatSync(fd);
  if (present.gid !== gid) wherePermitted(() => fchownSync(fd, UNCHANGED, gid));
  if (present.uid !== uid) wherePermitted(() => fchownSync(fd, uid, UNCHANGED));
  if ((present.mode & 0o7777) !== (mode & 0o7777)) wherePermitted(() => fchmodSync(fd, mode & 0o7777));
}

/** Gives a new file to the owner of its surroundings, where that is not who made it. */
export function handTo(fd: number, { uid, gid }: Omit<Ownership, 'mode'>): void {
  const made = fstatSync(fd);
  if (made.uid !== uid) setOwnership(fd, { uid, gid, mode: made.mode });
}

/** It never follows a link, so root cannot be led to give away a file elsewhere. */
export function setOwnershipAt(path: string, ownership: Ownership): void {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW);
  try {
    setOwnership(fd, ownership);
  } finally {
    closeSync(fd);
  }
}

/** Why this process cannot use a path in that way, as a code such as `EACCES`, `EROFS` or `ENOENT`. */
export function obstacleTo(use: 'read' | 'write', path: string): string | undefined {
  try {
    accessSync(path, use === 'read' ? constants.R_OK : constants.W_OK);
    return undefined;
  } catch (error) {
    return codeOf(error);
  }
}
