const number = (value, digits = 0) =>
  value.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });

export function table(headings, rows) {
  const lines = [headings, headings.map(() => '---'), ...rows];
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export const USAGE_HEADINGS = ['Work', 'Machines', 'Client', 'Time', 'CPU', 'Memory', 'Calls'];

export function usageRow(work, count, client, { seconds, cpuSeconds, megabytes, calls }) {
  const figures = [
    `${number(seconds, 1)} s`,
    `${number(cpuSeconds, 1)} s`,
    `${number(megabytes)} MB`,
  ];
  return [work, number(count), client, ...figures, number(calls)];
}

export const TARGET_HEADINGS = ['Work', 'Measure', 'Target', 'Measured', 'Verdict'];

/** `bound` is `{atMost}` or `{atLeast}`. */
export function targetRow(work, measure, value, { atMost, atLeast }) {
  const isMet = atMost === undefined ? value >= atLeast : value <= atMost;
  const target =
    atMost === undefined ? `≥ ${atLeast.toLocaleString('en')}` : `≤ ${atMost.toLocaleString('en')}`;
  const digits = Number.isInteger(value) || value >= 50 ? 0 : 2;
  return [work, measure, target, number(value, digits), isMet ? 'met' : '**missed**'];
}
