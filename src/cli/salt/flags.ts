import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { newCommand, nonEmpty } from '../arguments.ts';
import { OUTPUTTERS } from '../outputters/index.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { SUBCOMMANDS } from '../subcommands/index.ts';

export interface SaltFlags extends SettingFlags {
  map?: string;
  profile?: string;
  destroy?: boolean;
  query?: boolean;
  parallel?: boolean;
  assumeYes?: boolean;
  hard?: boolean;
  /** False after `--no-deploy`. True leaves the choice to the files. */
  deploy: boolean;
  mapId?: string;
  releaseAddresses?: boolean;
  output?: string;
}

const EXAMPLES = `Examples:
  cloudctl --emulate -m maps/vpn.yml -P   rehearse a map, with no account
  cloudctl -m maps/vpn.yml -P             create what is missing, all at once
  cloudctl -p vpn vpn4 vpn5               create two machines from a profile
  cloudctl -Q --out json                  list every machine
  cloudctl -d -m maps/vpn.yml -P          destroy the machines of a map`;

export function saltCommand(): Command {
  const { version } = createRequire(import.meta.url)('../../../package.json') as {
    version: string;
  };
  const subcommands = SUBCOMMANDS.map(({ name, summary }) => `  ${name.padEnd(10)}${summary}`);

  const command = newCommand('cloudctl')
    .usage('[options] [names...]\n       cloudctl <subcommand> [options]')
    .description("Create and destroy fleets of virtual machines from salt-cloud's own files.")
    .argument('[names...]')
    .version(`cloudctl ${version}`, '--version', 'show the version')
    .addHelpText('after', `\nSubcommands:\n${subcommands.join('\n')}\n\n${EXAMPLES}`);

  command
    .optionsGroup('Modes:')
    .option('-m, --map <file>', 'create what is missing of a map, or of its names', nonEmpty)
    .option('-p, --profile <profile>', 'create the names from a profile, unasked', nonEmpty)
    .option('-d, --destroy', 'destroy the names, or the machines of -m')
    .option('-Q, --query', 'list all machines, or those of -m');

  command
    .optionsGroup('Running:')
    .option('-P, --parallel', 'work on all machines at once')
    .option('-y, --assume-yes', 'skip the plan and the question')
    .option('-H, --hard', 'with -m: also destroy every machine that it lacks')
    .option('--no-deploy', 'create machines without deploying to them')
    .option('--map-id <id>', 'label new machines as belonging to this map', nonEmpty)
    .option('--release-addresses', 'with -d: release their static addresses too')
    .option('--out, --output <format>', [...OUTPUTTERS.keys()].join(', '), nonEmpty);

  return addSettingFlags(command);
}
