export const atMost = (limit) => ({ text: `at most ${limit}`, met: (value) => value <= limit });
export const atLeast = (limit) => ({ text: `at least ${limit}`, met: (value) => value >= limit });

const digits = (value) => Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 4 });

export function row(work, measured, baseline = '', value = '', target) {
  const verdict = target && `${target.text}: ${target.met(value) ? 'met' : 'MISSED'}`;
  const shown = typeof value === 'number' ? digits(value) : value;
  console.log(`| ${work} | ${measured} | ${baseline} | ${shown} | ${verdict ?? ''} |`);
}

export function header() {
  console.log('| Work | Sheaf | Baseline | Ratio | Target |\n|---|---|---|---|---|');
}

export function times(work, ms, baselineName, baselineMs, target) {
  row(work, `${digits(ms)} ms`, `${baselineName}: ${digits(baselineMs)} ms`, ms / baselineMs, target);
}

export function rates(work, perSecond, baselineName, baselinePerSecond, target) {
  row(
    work,
    `${digits(perSecond)}/s`,
    `${baselineName}: ${digits(baselinePerSecond)}/s`,
    perSecond / baselinePerSecond,
    target,
  );
}

export function memory(work, mebibytes, limit) {
  const target = limit && { text: `under ${limit} MiB`, met: () => mebibytes < limit };
  row(`${work}, peak memory`, `${Math.round(mebibytes)} MiB`, '', '', target);
}
