import { type Fields, sameValue } from '../../document/header/fields.js';
import { withNumeralsUnquoted } from '../../document/kinds/numerals.js';
import { Setting } from '../../document/kinds/setting.js';
import { kindsOf, NO_KINDS } from '../../store/queries/kinds.js';
import type { Transaction } from '../../store/write/transaction.js';

/**
 * The values of `--set` as the document's kind reads them. `finish` is for the document's text once they are in it.
 * `headerOf` gives the fields that say which kind that is.
 */
export async function typedByKind(
  transaction: Transaction,
  set: Fields | undefined,
  headerOf: () => Promise<Fields> | Fields,
): Promise<{ set: Fields | undefined; finish(text: string): string; changes: boolean }> {
  const kinds = set ? await kindsOf(transaction) : NO_KINDS;
  const kind = kinds.types.length > 0 ? kinds.governing({ ...(await headerOf()), ...set }) : undefined;
  if (!kind || !set) return { set, finish: (text) => text, changes: false };
  const setting = new Setting(kind);
  const typed = Object.fromEntries(Object.entries(set).map(([name, value]) => [name, setting.valueFor(name, value)]));
  const { numerals } = setting;
  return {
    set: typed,
    finish: (text) => (numerals.length > 0 ? withNumeralsUnquoted(text, numerals) : text),
    changes: numerals.length > 0 || !sameValue(set, typed),
  };
}
