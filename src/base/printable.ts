import { stripVTControlCharacters } from 'node:util';

/** These are the control characters but tab and newline, and those that turn the direction of text. */
const UNPRINTABLE = /[^\P{Cc}\t\n]|\p{Bidi_Control}/gu;

/** Gives untrusted text with nothing in it that drives a terminal. A carriage return ends a line. */
export function printable(text: string): string {
  return stripVTControlCharacters(text.replaceAll(/\r{0,2}\n|\r/g, '\n')).replace(UNPRINTABLE, '');
}
