export interface Moment {
  /** In milliseconds. No time is midnight, and no zone is UTC. */
  instant: number;
  /** `2031-05-17`: the day as it was written, whatever its zone. */
  day: string;
  hasTime: boolean;
}

const MAX_LENGTH = 64;
const MONTHS = 'january february march april may june july august september october november december'.split(' ');
/** Hours from UTC, of the zone names that RFC 822 has. Like Hugo, Sheaf takes any other name for UTC. */
const ZONES: Record<string, number> = { EST: -5, EDT: -4, CST: -6, CDT: -5, MST: -7, MDT: -6, PST: -8, PDT: -7 };

const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?<fraction>\.\d*)?)?(?: ?(?<half>[ap]m))?`;
const ZONE = String.raw`(?:\s*(?<sign>[+-])(?<zoneHour>\d\d?)(?::?(?<zoneMinute>\d\d))?)?(?:\s*(?<zone>z|utc?|[a-z]{2,4}t))?`;
const TIME = String.raw`(?:(?:t|,?\s+)${CLOCK}${ZONE})?`;
const WEEKDAY = String.raw`(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?`;
const DAY = String.raw`(?<day>\d\d?)(?:st|nd|rd|th)?`;
const MONTH = String.raw`(?<month>[a-z]{3,9})\.?`;

/** Forms such as `09/04/2031`, which people read in two ways, are left as text. */
const IN_DIGITS = new RegExp(String.raw`^(?<year>\d{4})[-/](?<month>\d\d?)[-/](?<day>\d\d?)${TIME}$`, 'i');
const WITH_MONTH_NAME = [
  String.raw`${DAY}[ -]${MONTH},?[ -](?<year>\d{4}|\d\d(?= \d))${TIME}`,
  String.raw`${MONTH}\s+${DAY},?\s+(?<year>\d{4})${TIME}`,
  String.raw`${MONTH}\s+${DAY}\s+${CLOCK}${ZONE}\s+(?<year>\d{4})`,
].map((form) => new RegExp(`^${WEEKDAY}${form}$`, 'i'));

function partsOf(text: string): Partial<Record<string, string>> | undefined {
  if (text.length > MAX_LENGTH || text.length < '2031-5-7'.length) return undefined;
  if (/^\d{4}[-/]/.test(text)) return IN_DIGITS.exec(text)?.groups;
  // Most text has no two numbers, and is spared the slower patterns.
  if (!/\d\D+\d\d/.test(text)) return undefined;
  return WITH_MONTH_NAME.map((form) => form.exec(text)?.groups).find(Boolean);
}

/** Reads a date in any spelling that YAML, TOML, Jekyll or Hugo allows. */
export function momentOf(text: string): Moment | undefined {
  const parts = partsOf(text);
  if (!parts) return undefined;
  const { year = '', month = '', half, sign, zone = '' } = parts;
  const number = (name: string) => Number(parts[name] ?? 0);
  const monthNumber = Number(month) || MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1;
  const century = Number(year) < 69 ? '20' : '19';
  const pad = (part: number) => String(part).padStart(2, '0');
  const day = `${year.length === 2 ? century : ''}${year}-${pad(monthNumber)}-${pad(number('day'))}`;
  const midnight = new Date(day);
  const hour = half ? (number('hour') % 12) + (/p/i.test(half) ? 12 : 0) : number('hour');
  // JavaScript would take 30 February for a day in March.
  if (midnight.getUTCDate() !== number('day') || hour > 24 || number('minute') > 59 || number('second') > 60)
    return undefined;
  const zoneMinutes = sign
    ? Number(`${sign}1`) * (number('zoneHour') * 60 + number('zoneMinute'))
    : (ZONES[zone.toUpperCase()] ?? 0) * 60;
  const seconds = (hour * 60 + number('minute') - zoneMinutes) * 60 + number('second');
  const milliseconds = Number((parts.fraction ?? '').slice(1, 4).padEnd(3, '0'));
  return { instant: midnight.getTime() + seconds * 1000 + milliseconds, day, hasTime: parts.hour !== undefined };
}

const STANDARD =
  /^(?!0000)\d{4}-\d\d-\d\d(?:T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)?)?$/;

/** Whether every YAML and TOML parser takes it for a date when it has no quotes. */
export function isStandardDate(text: string): boolean {
  return STANDARD.test(text) && momentOf(text) !== undefined;
}
