const DECIMAL = /^([+-]?)(\d*)(?:\.(\d*))?$/;
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?([Zz]|[+-]\d\d(?::?\d\d)?)?)?$/;
const MAX_RANK_LENGTH = 200;

/** The instant of an ISO date, in milliseconds. A date with no zone is in UTC. */
export function instantOf(text: string): number | undefined {
  const [, day, time = '00:00', zone = 'Z'] = ISO_DATE.exec(text) ?? [];
  if (day === undefined) return undefined;
  const instant = Date.parse(`${day}T${time}${zone.length === 3 ? `${zone}:00` : zone.toUpperCase()}`);
  // JavaScript would take 30 February for a day in March.
  return Number.isNaN(instant) || new Date(day).getUTCDate() !== Number(day.slice(-2)) ? undefined : instant;
}

/**
 * Text whose byte order is the order of the values. Its first character is the kind: 1 for decimal numerals, which
 * are compared exactly at any length, 2 for ISO dates, and 3 for all other text.
 */
export function rankOf(text: string): string {
  const [, sign, whole = '', fraction = ''] = (text.length <= MAX_RANK_LENGTH && DECIMAL.exec(text)) || [];
  if (whole + fraction !== '')
    return `1${decimalRank(sign === '-', whole.replace(/^0+/, ''), fraction.replace(/0+$/, ''))}`;
  const instant = instantOf(text);
  if (instant !== undefined) return `2${String(instant + 1e14).padStart(15, '0')}`;
  return `3${text.slice(0, MAX_RANK_LENGTH).toWellFormed()}`;
}

function decimalRank(negative: boolean, whole: string, fraction: string): string {
  const magnitude = String(whole.length).padStart(3, '0') + whole + fraction;
  if (!negative || whole + fraction === '') return `p${magnitude}`;
  return `n${magnitude.replace(/\d/g, (digit) => String(9 - Number(digit)))}~`;
}

export function isDateRank(rank: string): boolean {
  return rank.startsWith('2');
}

/** Orders text as the databases do: by its UTF-8 bytes. */
export function compareText(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}
