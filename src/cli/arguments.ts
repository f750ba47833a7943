import { Command, CommanderError, InvalidArgumentError } from 'commander';
import { badInput, EXIT, Exit } from './exit.ts';

export function newCommand(name: string): Command {
  return new Command(name)
    .helpOption('-h, --help', 'show this help')
    .showHelpAfterError(`Run "${name} --help" for the options.`)
    .exitOverride();
}

/** Throws an Exit after a usage error, and after showing the help or the version. */
export function parseArguments<Flags extends object>(
  command: Command,
  args: string[],
): { flags: Flags; operands: string[] } {
  try {
    command.parse(expandAbbreviations(command, args), { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    throw new Exit(error.exitCode === 0 ? EXIT.done : EXIT.badInput);
  }
  return { flags: command.opts<Flags>(), operands: command.args };
}

/** Like salt-cloud, takes any unambiguous start of a long flag for the flag. */
function expandAbbreviations(command: Command, args: string[]): string[] {
  const options = command.createHelp().visibleOptions(command);
  const spellings = options.flatMap(({ short, long }) => [short ?? [], long ?? []].flat());
  const takesValue = new Set(
    options.filter(({ required }) => required).flatMap(({ short, long }) => [short, long]),
  );
  const end = args.includes('--') ? args.indexOf('--') : args.length;

  const expanded: string[] = [];
  let isValue = false;
  for (const arg of args.slice(0, end)) {
    // The value of `--script-args` may well look like a flag.
    const whole: string = isValue ? arg : expandAbbreviation(arg, spellings);
    isValue = !isValue && takesValue.has(whole);
    expanded.push(whole);
  }
  return [...expanded, ...args.slice(end)];
}

/** No slip may select one of these, and what salt-cloud's users type for its flags keeps its meaning. */
const NEVER_ABBREVIATED = new Set([
  '--update',
  '--replace',
  '--prune',
  '--max-destroy',
  '--batch',
  '--canary',
]);

function expandAbbreviation(arg: string, spellings: string[]): string {
  const typed = /^--[^=]+/.exec(arg)?.[0];
  if (typed === undefined || NEVER_ABBREVIATED.has(typed)) return arg;
  const matches = spellings.filter(
    (flag) => flag.startsWith(typed) && !NEVER_ABBREVIATED.has(flag),
  );
  if (matches.length === 0) return arg;
  // `--ma` meant `--map` before there was a `--map-id`, and still does.
  const stem = matches.find((flag) => matches.every((other) => other.startsWith(flag)));
  if (stem === undefined) throw badInput(`${typed} could be ${matches.join(' or ')}.`);
  return stem + arg.slice(typed.length);
}

/** An unset shell variable must not turn a flag into its default. */
export function nonEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It must not be empty.');
  return value;
}

const UNITS_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads a whole number and a unit, such as `30d`. Gives undefined for any other text. */
export function durationMsOf(text: string): number | undefined {
  const [, count, unit = ''] = /^([1-9]\d{0,4})([smhd])$/.exec(text) ?? [];
  const unitMs = UNITS_MS[unit];
  return unitMs && Number(count) * unitMs;
}

export function numberBetween(min: number, max: number, kind: 'number' | 'whole number') {
  return (text: string): number => {
    const value = text.trim() === '' ? NaN : Number(text);
    if (value >= min && value <= max && (kind === 'number' || Number.isInteger(value)))
      return value;
    throw new InvalidArgumentError(`It must be a ${kind} from ${min} to ${max}.`);
  };
}
