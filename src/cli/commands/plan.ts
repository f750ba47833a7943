import { type Command, Option } from 'commander';
import type { PlanRequest } from '../../app/runs/request.ts';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { badInput, EXIT } from '../exit.ts';
import { addPlanFlags, type PlanFlags, planFieldsOf } from '../plan-flags.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { print, sayWarning } from '../streams.ts';
import { paint, printJson, printLines } from '../render/format.ts';

interface Flags extends SettingFlags, PlanFlags {
  map?: string;
  destroy?: boolean;
  releaseAddresses?: boolean;
  mapId?: string;
  deploy: boolean;
  playbooks: boolean;
  detailedExitcode?: boolean;
  output: 'text' | 'json' | 'yaml';
}

export function define(): Command {
  const format = new Option('--out, --output <format>', 'for a person, or for a program');
  const command = newCommand('cloudctl plan')
    .description(
      'Show what a run of the map would do and why, and how its machines have drifted. Change nothing.',
    )
    .argument('[names...]', 'a part of the map, or the machines of -d')
    .option('-m, --map <file>', 'the map', nonEmpty)
    .option('-d, --destroy', 'plan to destroy the names, or the machines of -m')
    .option('--release-addresses', 'with -d: release their static addresses too')
    .option('--map-id <id>', "in place of the map's own id", nonEmpty);
  addPlanFlags(command)
    .option('--no-deploy', 'plan a run that deploys nothing')
    .option('--no-playbooks', 'plan a run without playbooks')
    .option('--detailed-exitcode', 'exit with 3 if there are changes')
    .addOption(format.choices(['text', 'json', 'yaml']).default('text'));
  return addSettingFlags(command);
}

export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<Flags>(define(), args);
  const request = requestOf(flags, [...new Set(operands)]);

  const { openService } = await import('../service.ts');
  const { service } = await openService(flags);
  const plan = await service.propose(request, async (proposal) => proposal.plan);

  for (const warning of plan.warnings) sayWarning(warning);
  if (flags.output === 'json') await printJson(plan);
  else if (flags.output === 'yaml')
    await print((await import('../render/outputters/yaml.ts')).yaml.render(plan, paint));
  else await printLines((await import('../render/plan-report.ts')).planReport(plan));

  if (!plan.complete) return EXIT.failed;
  return flags.detailedExitcode && plan.has_changes ? EXIT.changes : EXIT.done;
}

function requestOf(flags: Flags, names: string[]): PlanRequest {
  const { map, mapId, deploy, playbooks, releaseAddresses } = flags;
  if (flags.destroy) {
    const { update, replace, prune } = flags;
    if (update || replace || prune) throw badInput('-d takes no --update, --replace or --prune.');
    if (map === undefined && names.length === 0)
      throw badInput('-d needs names, or a map with -m.');
  } else {
    if (map === undefined) throw badInput('Name a map with -m, or machines to destroy with -d.');
    if (releaseAddresses) throw badInput('--release-addresses goes with -d.');
  }
  return {
    action: flags.destroy ? 'destroy' : 'create',
    map_file: map,
    map_id: mapId,
    names: names.length > 0 ? names : undefined,
    deploy,
    playbooks,
    release_addresses: releaseAddresses,
    ...planFieldsOf(flags, names),
    parallel: true,
    dry_run: true,
  };
}
