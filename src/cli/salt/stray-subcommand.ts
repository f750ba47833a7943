/** Keeps a subcommand that is mistyped or misplaced from being read as the name of a machine. */
import { suggest } from '../../base/suggest.ts';
import { parseArguments } from '../arguments.ts';
import { badInput } from '../exit.ts';
import { SUBCOMMANDS } from '../subcommands.ts';
import { type SaltFlags, saltCommand } from './flags.ts';

const NAMES = SUBCOMMANDS.map(({ name }) => name);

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
 * salt-cloud takes names before its flags too, so `plna -d web1` would destroy web1, and
 * `plna -p web` would create a machine. This refuses such a word where it comes before the mode.
 */
export function refuseStraySubcommand(args: string[]): void {
  for (const [index, word] of args.entries()) {
    if (word === '--') return;
    const fault = misplaced(word) ?? mistyped(word);
    if (!fault) continue;
    // Only the parser can tell a word from the value of a flag, as in `-c plans`.
    const { flags, operands } = parseArguments<SaltFlags>(saltCommand(), args.slice(0, index + 1));
    if (operands.length > 1 || MODES.some((mode) => flags[mode] !== undefined)) return;
    if (operands[0] !== word) continue;
    if (index === args.length - 1) throw badInput(fault);
    throw badInput(`${fault}\nIf "${word}" is the name of a machine, put it last, after "--".`);
  }
}

/** Nothing can be acted on without a mode, so here a guess may be bolder. */
export function explainMissingMode([word = '', ...others]: string[]): string {
  const fault = [word, ...others].map(misplaced).find(Boolean);
  if (fault) return fault;
  const completed = NAMES.find((name) => word.length > 2 && name.startsWith(word));
  const advice = completed ? ` Did you mean "${completed}"?` : suggest(word, NAMES);
  if (advice) return noSubcommand(word, advice);
  return (
    `Say what to do: -m, -p, -d, -a, -f or -Q, or a subcommand (${NAMES.join(', ')}).\n` +
    'Run "cloudctl --help" for the options.'
  );
}

const noSubcommand = (word: string, advice: string) => `"${word}" is not a subcommand.${advice}`;

function misplaced(word: string): string | undefined {
  if (!NAMES.includes(word)) return undefined;
  return `A subcommand comes first: cloudctl ${word} [options].`;
}

/** A name such as `worker1` is no slip of the hand. */
function mistyped(word: string): string | undefined {
  if (word.startsWith('-') || /\d$/.test(word)) return undefined;
  const advice = suggest(word, NAMES, Math.min(3, Math.floor((word.length - 1) / 2)));
  return advice ? noSubcommand(word, advice) : undefined;
}
