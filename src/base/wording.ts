import { addTo } from './collections.ts';

const NAMES_SHOWN = 8;

/** The names for a sentence, which stays short however many there are. */
export function someOf(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  const shown = names.slice(0, NAMES_SHOWN).join(', ');
  return more > 0 ? `${shown} and ${more} more` : shown;
}

export type Remark = [name: string, sentence: string];

/** One warning for each thing that is said, after the names of all those it is said of. */
export function gathered(remarks: Remark[]): string[] {
  const namesBySentence = new Map<string, string[]>();
  for (const [name, sentence] of remarks) addTo(namesBySentence, sentence, name);
  return Array.from(namesBySentence, ([sentence, names]) => `${someOf(names)}: ${sentence}`);
}

/** Drops the figures and request ids that differ each time that one fault is met. */
export const gistOfError = (error: string | undefined) => error?.replaceAll(/\w*\d\w*/g, '');

/** Names a few of the machines that these actions or records are about. */
export const someTargets = (items: { target: { name: string } }[]): string =>
  someOf(items.map(({ target }) => target.name));

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
