/** Points out a mistyped or misplaced subcommand, which salt-cloud's command line reads as a name. */
import { suggest } from '../../base/suggest.ts';
import { parseArguments } from '../arguments.ts';
import { badInput } from '../exit.ts';
import { SUBCOMMANDS } from '../subcommands.ts';
import { type SaltFlags, saltCommand } from './flags.ts';

const NAMES = SUBCOMMANDS.map(({ name }) => name);
const NAME_LAST = 'Nothing was done. If it is the name of a machine, put it after the flags.';

/** After one of these flags, a word is the name of a machine, a provider or a host. */
const MODES = [
  'map',
  'profile',
  'destroy',
  'action',
  'function',
  'bootstrap',
  'query',
  'fullQuery',
  'selectQuery',
] as const satisfies (keyof SaltFlags)[];

/**
 * Says what is odd about the first name, if it comes before the mode and is a subcommand or close to
 * one. That is no ground for a refusal: names may come first, and a machine may be called `server`.
 * Only `plan` is refused, since whoever meant it wants nothing done, and its flags would act here.
 */
export function explainStraySubcommand(args: string[]): string | undefined {
  for (const [index, word] of args.entries()) {
    if (word === '--') break;
    const fault = misplaced(word) ?? mistyped(word);
    if (!fault) continue;
    // Only the parser can tell a word from the value of a flag, as in `-c plans`.
    const { flags, operands } = parseArguments<SaltFlags>(saltCommand(), args.slice(0, index + 1));
    if (operands.length > 1 || MODES.some((mode) => flags[mode] !== undefined)) break;
    if (operands[0] !== word) continue;
    if (word === 'plan' || suggest(word, ['plan'], 1)) throw badInput(`${fault}\n${NAME_LAST}`);
    return fault;
  }
  return undefined;
}

/** Nothing can be acted on without a mode, so here a guess may be bolder. */
export function explainMissingMode([word = '', ...others]: string[]): string {
  const fault = [word, ...others].map(misplaced).find(Boolean);
  if (fault) return fault;
  const completed = NAMES.find((name) => word.length > 2 && name.startsWith(word));
  const advice = completed ? ` Did you mean "${completed}"?` : suggest(word, likeliestFirst(word));
  if (advice) return noSubcommand(word, advice);
  return (
    `Say what to do: -m, -p, -d, -a, -f or -Q, or a subcommand (${NAMES.join(', ')}).\n` +
    'Run "cloudctl --help" for the options.'
  );
}

const noSubcommand = (word: string, advice: string) => `"${word}" is not a subcommand.${advice}`;

/** Of two subcommands that are equally close, the one with the word's first letter is suggested. */
const likeliestFirst = (word: string) => [...NAMES.filter((name) => name[0] === word[0]), ...NAMES];

function misplaced(word: string): string | undefined {
  if (!NAMES.includes(word)) return undefined;
  return `A subcommand comes first: cloudctl ${word} [options].`;
}

/** A name such as `worker1` is no slip of the hand. */
function mistyped(word: string): string | undefined {
  if (word.startsWith('-') || /\d$/.test(word)) return undefined;
  const advice = suggest(
    word,
    likeliestFirst(word),
    Math.min(3, Math.floor((word.length - 1) / 2)),
  );
  return advice ? noSubcommand(word, advice) : undefined;
}
