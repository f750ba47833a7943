const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

export const clock = (time: string | number): string => CLOCK.format(new Date(time));

export const moment = (time: string): string => `${DAY.format(new Date(time))}, ${clock(time)}`;

/** The time if it was today, and otherwise the day. */
export function briefly(time: string): string {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return isToday ? clock(time) : DAY.format(new Date(time));
}

export const figure = (number: number): string => number.toLocaleString('en');

export const count = (number: number, noun: string): string =>
  `${figure(number)} ${noun}${number === 1 ? '' : 's'}`;

/** Until now, if there is no end yet. */
export function duration(start: string | null, end: string | null): string {
  if (!start) return '';
  return lengthOfTime((end ? Date.parse(end) : Date.now()) - Date.parse(start));
}

export function lengthOfTime(milliseconds: number): string {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  const minutes = Math.floor(seconds / 60);
  const parts =
    minutes < 60
      ? [`${minutes} min`, `${Math.floor(seconds % 60)} s`]
      : [`${Math.floor(minutes / 60)} h`, `${minutes % 60} min`];
  return parts.filter((part) => !part.startsWith('0 ')).join(' ');
}

export const asText = (value: unknown): string =>
  typeof value === 'string' ? value : (JSON.stringify(value) ?? '');

export function someOf(names: string[], most = 10): string {
  const shown = names.slice(0, most).join(', ');
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}

/** A row never changes, and each key press looks at all of them. */
const searchedTexts = new WeakMap<object, string>();

/** Takes a row whose text has every word of the search, in any case. */
export function searchFor<Row extends object>(search: string, textOf: (row: Row) => string) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  function searchedText(row: Row): string {
    const text = searchedTexts.get(row) ?? textOf(row).toLowerCase();
    searchedTexts.set(row, text);
    return text;
  }
  return (row: Row): boolean => words.every((word) => searchedText(row).includes(word));
}
