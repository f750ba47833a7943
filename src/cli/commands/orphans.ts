import type { Command } from 'commander';
import { localCaller } from '../../app/audit/local-caller.ts';
import {
  deleteOrphan,
  describeOrphan,
  listOrphans,
  orphanView,
  type Orphan,
} from '../../app/machines/orphans.ts';
import { ownerOf } from '../../app/providers.ts';
import type { Runtime } from '../../app/runtime.ts';
import { groupBy } from '../../base/collections.ts';
import { newCommand, parseArguments } from '../arguments.ts';
import { reportDiagnostics } from '../diagnostics.ts';
import { badInput, EXIT, Exit } from '../exit.ts';
import {
  addFormatFlag,
  paint,
  printJson,
  printLines,
  table,
  type FormatFlags,
} from '../render/format.ts';
import { plural } from '../render/text.ts';
import { ResultWriter } from '../salt/output.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { say, sayError, sayWarning } from '../streams.ts';

const TITLES = ['KIND', 'NAME', 'IP', 'PROVIDER', 'MADE FOR', 'STANDING'];

interface OrphanFlags extends SettingFlags, FormatFlags {
  delete?: boolean;
  assumeYes?: boolean;
}

export function define(): Command {
  const command = newCommand('cloudctl orphans')
    .description('List the addresses and disks that cloudctl made and that nothing uses.')
    .argument('[names...]', 'only these, as NAME or SCOPE/NAME')
    .option('--delete', 'delete the leftovers, or else the named ones, even if they were kept')
    .option('-y, --assume-yes', 'skip the question');
  return addSettingFlags(addFormatFlag(command));
}

export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<OrphanFlags>(define(), args);

  const { readWorkspace, withForwardingRuntime } = await import('../workspace.ts');
  const workspace = await readWorkspace(flags);
  const { configuration } = workspace;
  reportDiagnostics(configuration.diagnostics('providers'));
  const assumeYes = flags.assumeYes ?? configuration.main.assumeYes;
  return withForwardingRuntime(workspace, (runtime) =>
    handle(runtime, operands, { ...flags, assumeYes }),
  );
}

async function handle(runtime: Runtime, names: string[], flags: OrphanFlags): Promise<number> {
  await runtime.identify(runtime.configuration.providers.map(ownerOf));
  const { orphans, problems, strays } = await listOrphans(runtime.backend, runtime.openClouds());
  for (const problem of problems) sayError(problem);
  for (const stray of strays) sayWarning(stray);
  const isWhole = problems.length === 0;
  const isNamed = names.length > 0;
  if (isNamed && !isWhole) {
    throw new Exit(EXIT.failed, 'Without a whole listing, it is unknown what a name stands for.');
  }

  const chosen = isNamed ? pick(orphans, names) : orphans;
  chosen.sort((a, b) => fullNameOf(a).localeCompare(fullNameOf(b)));
  if (chosen.length === 0 && isWhole && strays.length === 0) say('There are no orphans.');
  if (!flags.delete) {
    await list(chosen, flags);
    return isWhole ? EXIT.done : EXIT.failed;
  }

  const toDelete = chosen.filter(({ standing }) => isNamed || standing === 'leftover');
  const areAllGone = await remove(runtime, toDelete, flags);
  if (toDelete.length < chosen.length) {
    const kept = plural(chosen.length - toDelete.length, 'kept orphan');
    say(`Left ${kept}, which may be in DNS or hold data. To delete one, name it.`);
  }
  return isWhole && areAllGone ? EXIT.done : EXIT.failed;
}

const scopedNameOf = ({ resource }: Orphan): string => `${resource.scope}/${resource.name}`;
const fullNameOf = (orphan: Orphan): string => `${orphan.machine.provider}/${scopedNameOf(orphan)}`;

/** Throws unless each name stands for exactly one orphan. */
function pick(orphans: Orphan[], names: string[]): Orphan[] {
  const spellings = orphans.flatMap((orphan) =>
    [orphan.resource.name, scopedNameOf(orphan), fullNameOf(orphan)].map((name) => ({
      name,
      orphan,
    })),
  );
  const byName = groupBy(spellings, ({ name }) => name);

  const picked = names.flatMap((name) => {
    const matches = (byName.get(name) ?? []).map(({ orphan }) => orphan);
    if (matches.length === 1) return matches;
    if (matches.length === 0) {
      throw badInput(`No orphan is named "${name}". "cloudctl orphans" lists them.`);
    }
    throw badInput(`"${name}" could be ${matches.map(fullNameOf).sort().join(' or ')}. Say which.`);
  });
  return [...new Set(picked)];
}

async function list(orphans: Orphan[], { output }: FormatFlags): Promise<void> {
  if (output === 'json') await printJson(orphans.map(orphanView));
  else if (orphans.length > 0) await printLines(table(TITLES, orphans.map(cellsOf)));
}

/** Resolves to false if one of them could not be deleted. */
async function remove(runtime: Runtime, orphans: Orphan[], flags: OrphanFlags): Promise<boolean> {
  const approved = (await isApproved(orphans, flags)) ? orphans : [];
  const clouds = runtime.openClouds();
  const outcomes = await Promise.all(
    approved.map(async (orphan) => {
      const error = await deleteOrphan(runtime.backend, clouds, orphan, localCaller());
      if (error) sayError(error);
      else if (flags.output === 'text') {
        await printLines([`Deleted the ${describeOrphan(orphan)}.`]);
      }
      return { ...orphanView(orphan), deleted: error === undefined, error: error ?? null };
    }),
  );
  if (flags.output === 'json') await printJson(outcomes);
  return outcomes.every(({ deleted }) => deleted);
}

async function isApproved(orphans: Orphan[], { assumeYes, output }: OrphanFlags): Promise<boolean> {
  if (assumeYes || orphans.length === 0) return true;
  const lines = orphans.map((orphan) => {
    const facts = [orphan.resource.ip, orphan.standing].filter(Boolean).join(', ');
    return `  ${describeOrphan(orphan)} (${facts})\n`;
  });
  const question = new ResultWriter({ format: output === 'json' ? 'json' : undefined });
  return question.confirm(`The following are set to be deleted:\n${lines.join('')}`);
}

function cellsOf(orphan: Orphan): string[] {
  const { resource, machine, standing } = orphan;
  return [
    resource.kind,
    scopedNameOf(orphan),
    resource.ip ?? '',
    machine.provider,
    machine.name,
    paint(standing === 'leftover' ? 'yellow' : 'dim', standing),
  ];
}
