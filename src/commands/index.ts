import type { Command } from '../cli/command.js';
import { batch } from './batch.js';
import { claimRun } from './claim-run.js';
import { claimCommands } from './claims.js';
import { completion } from './completion.js';
import { clone, init, migrate } from './creating.js';
import { docApply } from './doc-apply.js';
import { docEdit } from './doc-edit.js';
import { docRead } from './doc-read.js';
import { docUpdate, docWrite } from './doc-write.js';
import { linkAdd, linkList, linkShow, list, search, status, tags } from './finding.js';
import { checkoutCommand, exportCommand, importCommand, saveCommand } from './folders.js';
import { changes, docDiff, docHistory, history, restore, revert } from './history.js';
import { kindCommands } from './kinds.js';
import { login, logout } from './login.js';
import { mcp } from './mcp.js';
import { memberCommands } from './members.js';
import { blobs, deleteObject, docDelete, docMove, move, promote, pull } from './objects.js';
import { audit, diff, log } from './review.js';
import { serve } from './serve.js';
import { sharingCommands } from './sharing.js';
import { upkeepCommands } from './upkeep.js';
import { watchCommand } from './watch.js';

/** The commands under the headings that help shows. */
export const COMMAND_GROUPS: Record<string, readonly Command[]> = {
  Documents: [init, docWrite, docRead, docUpdate, docApply, docEdit, docMove, docDelete, docHistory, docDiff],
  'Files and folders': [
    checkoutCommand,
    saveCommand,
    watchCommand,
    promote,
    pull,
    move,
    deleteObject,
    importCommand,
    exportCommand,
  ],
  Finding: [list, blobs, tags, search, linkAdd, linkShow, linkList, status],
  'Kinds and claims': [...kindCommands, ...claimCommands, claimRun],
  'History and scripting': [log, diff, history, restore, revert, changes, batch],
  Sharing: [clone, ...sharingCommands],
  'Members and servers': [...memberCommands, audit, login, logout, serve, mcp],
  Upkeep: [...upkeepCommands, migrate, completion],
};

/** The option table: parsing, help, completions and the command reference all come from it, in this order. */
export const COMMANDS: readonly Command[] = Object.values(COMMAND_GROUPS).flat();
