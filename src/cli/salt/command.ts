import { parseArguments } from '../arguments.ts';
import { badInput } from '../exit.ts';
import { SUBCOMMANDS } from '../subcommands/index.ts';
import { type SaltFlags, saltCommand } from './flags.ts';
import type { Invocation } from './invocation.ts';

type Mode = (invocation: Invocation) => Promise<number>;

/** Reads the arguments as salt-cloud's command line. */
export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<SaltFlags>(saltCommand(), args);
  const names = [...new Set(operands)];
  refuseConflicts(flags, names);
  const mode = await loadMode(flags, names);
  const { readInvocation } = await import('./invocation.ts');
  return mode(await readInvocation(flags, names));
}

function refuseConflicts(flags: SaltFlags, names: string[]): void {
  if (flags.hard && names.length > 0) {
    throw badInput('--hard destroys whatever the whole map lacks, so it cannot be given names.');
  }
  if (flags.releaseAddresses && !flags.destroy) {
    throw badInput('--release-addresses works only with -d.');
  }
}

/** The first mode that applies, in salt-cloud's order. */
async function loadMode(flags: SaltFlags, names: string[]): Promise<Mode> {
  const { map, profile } = flags;
  if (flags.query) return (await import('./modes/query.ts')).query;
  if (flags.destroy) {
    if (map === undefined && names.length === 0)
      throw badInput('-d needs names, or a map with -m.');
    if (map !== undefined && names.length > 0) throw badInput('-d takes names or a map, not both.');
    return (await import('./modes/destroy.ts')).destroy;
  }
  if (profile !== undefined) {
    if (names.length === 0) throw badInput('-p needs the names of the machines to create.');
    const { createFromProfile } = await import('./modes/profile.ts');
    return (invocation) => createFromProfile(invocation, profile);
  }
  if (map !== undefined) {
    const { createFromMap } = await import('./modes/map.ts');
    return (invocation) => createFromMap(invocation, map);
  }
  throw badInput(explainMissingMode(names));
}

function explainMissingMode(names: string[]): string {
  const misplaced = SUBCOMMANDS.find(({ name }) => names.includes(name));
  if (misplaced) return `A subcommand comes first: cloudctl ${misplaced.name} [options].`;
  const subcommands = SUBCOMMANDS.map(({ name }) => name).join(', ');
  return (
    `Say what to do: -m, -p, -d or -Q, or a subcommand (${subcommands}).\n` +
    'Run "cloudctl --help" for the options.'
  );
}
