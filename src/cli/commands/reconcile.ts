import { Argument, type Command } from 'commander';
import type { ReconciledMap } from '../../client/types.ts';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { badInput, EXIT } from '../exit.ts';
import { someNames } from '../render/progress/wording.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { say } from '../streams.ts';
import { addFormatFlag, type FormatFlags, printJson, printLines, table } from '../render/format.ts';

const TITLES = ['MAP', 'STATE', 'CHECKED', 'NEXT', 'FAILURES', 'LAST RUN'];

export function define(): Command {
  const action = new Argument('[action]', 'what to do to a map').choices(['pause', 'resume']);
  const command = newCommand('cloudctl reconcile')
    .description('Show the maps that a daemon keeps true, or pause or resume one.')
    .addArgument(action)
    .argument('[map]', 'its name, as "cloudctl reconcile" shows it', nonEmpty);
  return addSettingFlags(addFormatFlag(command));
}

export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<SettingFlags & FormatFlags>(define(), args);
  const [action, name] = operands;
  if (action && !name) throw badInput(`Name the map: "cloudctl reconcile ${action} NAME".`);

  const { openService } = await import('../service.ts');
  const { service } = await openService(flags);
  if (name) {
    const map = await service.switchReconciling(name, action === 'pause' ? 'pause' : 'resume');
    if (flags.output === 'json') await printJson(map);
    else if (map.paused) say(`Paused ${name}. A step that has begun goes on.`);
    else say([`Resumed ${name}.`, teardownOf(map), suspensionOf(map)].filter(Boolean).join(' '));
    return EXIT.done;
  }

  const maps = await service.reconciledMaps();
  if (flags.output === 'json') await printJson({ maps });
  else if (maps.length === 0) say('No map is reconciled. "reconcile" in the main file names them.');
  else await printLines([...table(TITLES, maps.map(cellsOf)), ...maps.flatMap(remarksOn)]);
  return EXIT.done;
}

const timeOf = (time: string | null) => time?.replace(/\.\d+Z$/, 'Z') ?? '-';

const teardownOf = ({ tearing_down }: ReconciledMap) =>
  tearing_down && 'It was deleted, so its passes destroy its machines.';

const suspensionOf = ({ state, declared_by }: ReconciledMap) =>
  state === 'suspended' && `It stays suspended while ${declared_by} says so.`;

function cellsOf(map: ReconciledMap): string[] {
  return [
    map.name,
    map.state,
    timeOf(map.last_checked_at),
    timeOf(map.next_check_at),
    String(map.failures),
    map.last_run ?? '-',
  ];
}

function remarksOn(map: ReconciledMap): string[] {
  const { name, state, error, drifted, stopped, unowned, spared, rolling, healing } = map;
  const { not_ready: unready, awaiting_window: waiting, window_opens_at: opensAt } = map;
  const opening = opensAt ? `, which opens at ${timeOf(opensAt)}` : '';
  const remarks = [
    state === 'unattended' && 'No daemon on this store is reconciling it.',
    teardownOf(map),
    suspensionOf(map),
    error,
    drifted.length > 0 && `Drifted: ${someNames(drifted)}`,
    rolling.length > 0 && `Rolling: ${someNames(rolling)}`,
    waiting.length > 0 && `Waiting for the window${opening}: ${someNames(waiting)}`,
    unready.length > 0 && `Not ready: ${someNames(unready)}`,
    healing.length > 0 && `Being healed: ${someNames(healing)}`,
    stopped.length > 0 && `Left stopped: ${someNames(stopped)}`,
    unowned.length > 0 && `Left alone until "cloudctl adopt" marks them: ${someNames(unowned)}`,
    spared.length > 0 && `Not destroyed, since they may be another map's: ${someNames(spared)}`,
  ].filter((remark) => typeof remark === 'string');
  const lines = remarks.flatMap((remark) => remark.split('\n'));
  return lines.length > 0 ? ['', `${name}:`, ...lines.map((line) => `  ${line}`)] : [];
}
