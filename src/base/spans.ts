const DAY = 86_400;
const YEAR = 365 * DAY;
const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: DAY, w: 7 * DAY, y: YEAR };

/** The length of a span such as `90s` or `4w`. Undefined for any other text, and for over 100 years. */
export function millisecondsIn(span: string): number | undefined {
  const [, count, unit = ''] = /^([1-9]\d{0,6})([smhdwy])$/.exec(span) ?? [];
  const seconds = Number(count) * (SECONDS[unit] ?? NaN);
  return seconds <= 100 * YEAR ? seconds * 1000 : undefined;
}
