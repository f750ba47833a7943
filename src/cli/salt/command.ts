import type { PlanRequest } from '../../app/runs/request.ts';
import { parseArguments } from '../arguments.ts';
import { explainRefusal } from '../diagnostics.ts';
import { badInput, EXIT, Exit } from '../exit.ts';
import { refuseContradiction, requestFieldsOf } from '../request-flags.ts';
import { sayWarning } from '../streams.ts';
import { type SaltFlags, saltCommand } from './flags.ts';
import type { Invocation, LocationUse } from './invocation.ts';
import { explainMissingMode, explainStraySubcommand } from './stray-subcommand.ts';
import { STATE_BEFORE, TAKING_DOWN } from './targets.ts';

type Mode = (invocation: Invocation) => Promise<number>;

/** `-m`, `-p` and `-d` differ only in these fields of the request that they make. */
type RunMode = Pick<PlanRequest, 'action' | 'map_file' | 'profile'>;

/** Reads the arguments as salt-cloud's command line. */
export async function main(args: string[]): Promise<number> {
  const stray = explainStraySubcommand(args);
  const typed = parseTyped(args, stray);
  if (typed.flags.versionsReport) return (await import('./versions.ts')).reportVersions();
  const flags = await withSaltfile(typed.flags, args);
  const names = [...new Set(typed.operands)];
  refuseConflicts(flags, names);
  const mode = await loadMode(flags, names);
  if (stray) sayWarning(`${stray} Here it is taken as a name.`);
  const run = typeof mode === 'function' ? undefined : mode;
  // As in salt-cloud, the other modes ignore a bare -H, which a Saltfile may set for all of them.
  const hard = run?.action === 'create' || names.length > 0 ? flags.hard : undefined;
  const fields = { ...requestFieldsOf(flags, names), hard };
  const takesDown = !run && TAKING_DOWN.includes(flags.action ?? '');
  refuseContradiction({ ...fields, ...run, ...(takesDown && { no_hooks: undefined }) });

  const { readInvocation } = await import('./invocation.ts');
  const invocation = await readInvocation(flags, names, useOfLocation(flags, run));
  if (typeof mode === 'function') return mode(invocation).catch(explainRefusal);
  return (await import('./modes/run.ts')).apply(invocation, { ...fields, ...mode });
}

/** An unknown flag may be one of the subcommand that was meant, so `stray` follows the error. */
function parseTyped(args: string[], stray: string | undefined) {
  try {
    return parseArguments<SaltFlags>(saltCommand(), args);
  } catch (error) {
    if (!stray || !(error instanceof Exit) || error.code !== EXIT.badInput) throw error;
    throw badInput(`${error.message}\n${stray}`.trim());
  }
}

function useOfLocation({ action, map }: SaltFlags, run: RunMode | undefined): LocationUse {
  if (run) return run.action === 'create' || map !== undefined ? 'machines' : 'none';
  return action === undefined ? 'providers' : 'none';
}

async function withSaltfile(typed: SaltFlags, args: string[]): Promise<SaltFlags> {
  const { readSaltfile } = await import('./saltfile.ts');
  const defaults = readSaltfile(typed.saltfile, saltCommand().options);
  if (defaults.length === 0) return typed;
  return parseArguments<SaltFlags>(saltCommand(), [...defaults, ...args]).flags;
}

/** These rules are about salt-cloud's modes. Those about a request are in `contradictionIn`. */
function refuseConflicts(flags: SaltFlags, names: string[]): void {
  if (flags.setPassword !== undefined) {
    throw badInput('--set-password is not supported. Refer to a secret with sdb:// instead.');
  }
  refuseSeveral({
    '-Q': flags.query,
    '-F': flags.fullQuery,
    '-S': flags.selectQuery,
    '--list-providers': flags.listProviders,
    '--list-profiles': flags.listProfiles,
  });
  refuseSeveral({
    '--list-locations': flags.listLocations,
    '--list-images': flags.listImages,
    '--list-sizes': flags.listSizes,
  });
  if (flags.listProviders && names.length > 0) throw badInput('--list-providers takes no names.');
}

function refuseSeveral(rivals: Record<string, unknown>): void {
  const given = Object.keys(rivals).filter((flag) => rivals[flag]);
  if (given.length > 1) throw badInput(`${given.join(' and ')} exclude each other.`);
}

/** Gives the first mode that applies, in salt-cloud's order. */
async function loadMode(flags: SaltFlags, names: string[]): Promise<Mode | RunMode> {
  const { map, profile } = flags;
  if (flags.updateBootstrap) return (await import('./modes/update-bootstrap.ts')).updateBootstrap;
  const listing = await loadListing(flags);
  if (listing) return listing;
  if (flags.destroy) {
    return { action: 'destroy', ...(map === undefined ? { profile } : { map_file: map }) };
  }
  if (flags.action !== undefined) return loadAction(flags.action, flags, names);
  if (flags.function !== undefined) return loadFunction(flags.function, names);
  if (profile !== undefined) return { action: 'create', profile };
  if (map !== undefined) return { action: 'create', map_file: map };
  if (flags.bootstrap) return (await import('./modes/run.ts')).bootstrap;
  throw badInput(explainMissingMode(names));
}

async function loadListing(flags: SaltFlags): Promise<Mode | undefined> {
  if (flags.query || flags.fullQuery || flags.selectQuery) {
    return (await import('./modes/query.ts')).query;
  }
  if (flags.listProviders) return (await import('./modes/provider.ts')).listProviders;
  const { listProfiles: owner } = flags;
  if (owner !== undefined) {
    const { listProfiles } = await import('./modes/provider.ts');
    return (invocation) => listProfiles(invocation, owner);
  }
  const catalogues = [
    ['locations', flags.listLocations],
    ['images', flags.listImages],
    ['sizes', flags.listSizes],
  ] as const;
  for (const [kind, word] of catalogues) {
    if (word === undefined) continue;
    const { showCatalogue } = await import('./modes/provider.ts');
    return (invocation) => showCatalogue(invocation, word, kind);
  }
  return undefined;
}

async function loadAction(name: string, { map }: SaltFlags, words: string[]): Promise<Mode> {
  const { names, args } = splitWords(words);
  if (map === undefined) {
    if (names.length === 0) throw badInput('-a needs names or ids, or a map with -m.');
  } else if (!STATE_BEFORE.has(name)) {
    throw badInput(`With -m, the action must be one of ${[...STATE_BEFORE.keys()].join(', ')}.`);
  }
  const { runAction } = await import('./modes/action.ts');
  return (invocation) => runAction(invocation, names, { name, args });
}

async function loadFunction(name: string, words: string[]): Promise<Mode> {
  const { names, args } = splitWords(words);
  const [provider, ...surplus] = names;
  if (provider === undefined)
    throw badInput('-f needs a provider: -f FUNCTION PROVIDER [key=value...].');
  if (surplus.length > 0)
    throw badInput('-f takes one provider. Write each argument as key=value.');
  const { runFunction } = await import('./modes/provider.ts');
  return (invocation) => runFunction(invocation, provider, { name, args });
}

/** In the operands of `-a` and `-f`, `key=value` splits at the first `=`, and values stay text. */
function splitWords(words: string[]): { names: string[]; args: Record<string, string> } {
  const pairs = words
    .filter((word) => word.includes('='))
    .map((word) => [word.slice(0, word.indexOf('=')), word.slice(word.indexOf('=') + 1)] as const);
  return { names: words.filter((word) => !word.includes('=')), args: Object.fromEntries(pairs) };
}
