import type { PlanRequest } from '../../app/runs/request.ts';
import type { Configuration } from '../../config/configuration.ts';
import { badInput } from '../exit.ts';
import { chooseColour } from '../render/paint.ts';
import { serviceFor, type Service } from '../service.ts';
import { resolveServer } from '../settings.ts';
import { sayDebug } from '../streams.ts';
import { readForService } from '../workspace.ts';
import type { SaltFlags } from './flags.ts';
import { startLogging } from './log-file.ts';
import { type Output, ResultWriter } from './output.ts';

/** An invocation is one salt-cloud command line. The main file fills in for flags that were not typed. */
export interface Invocation {
  service: Service;
  /** These are the files of this machine, even when a daemon does the work. */
  configuration: Configuration;
  flags: SaltFlags;
  names: string[];
  /** The main file has a say in this part of a request, which is the same in every mode. */
  common: Pick<PlanRequest, 'parallel' | 'keys' | 'show_deploy_args'>;
  assumeYes: boolean;
  output: Output;
}

/** This says whose `location` -L replaces in a mode. */
export type LocationUse = 'machines' | 'providers' | 'none';

/** In salt-cloud, -L points any command at a region, so to ignore it would act on another one. */
function withLocation(
  configuration: Configuration,
  { location }: SaltFlags,
  use: LocationUse,
): Configuration {
  const moved = location !== undefined && use !== 'machines' && configuration.inRegion(location);
  if (!moved) return configuration;
  if (use === 'providers') return moved;
  throw foundAnywhere(location);
}

const foundAnywhere = (location: string) =>
  badInput(
    `A machine is found by its name in any region of the files, so -L cannot keep this command to ${location}. Remove it.`,
  );

/** A daemon takes a region only for a function or a catalogue. It finds and lists machines by its own files. */
async function refuseLocationOfDaemon(service: Service, flags: SaltFlags, use: LocationUse) {
  const { location } = flags;
  const isQuery = flags.query || flags.fullQuery || flags.selectQuery;
  if (location === undefined || (use !== 'none' && !isQuery)) return;
  const { dialects } = await import('../../drivers/builtin.ts');
  const moved = dialects.filter(({ mainFile }) => mainFile?.supplies('location', location));
  const { providers } = await service.configured();
  const owner = providers.find(({ driver }) => moved.some((one) => one.driver === driver));
  if (!owner) return;
  if (!isQuery) throw foundAnywhere(location);
  throw badInput(
    `A daemon's queries list the regions of its own files. Use "-f list_nodes ${owner.provider} -L ${location}".`,
  );
}

export async function readInvocation(
  flags: SaltFlags,
  names: string[],
  use: LocationUse = 'machines',
): Promise<Invocation> {
  const configuration = withLocation(await readForService(flags), flags, use);
  const { main } = configuration;
  const { reporting } = main;
  chooseColour(flags.colour && (flags.forceColour ?? reporting.colour));
  startLogging(flags, reporting, () => configuration.listSecrets());
  sayDebug(`The configuration directory is ${configuration.directory}.`);

  const service = await serviceFor(flags, configuration);
  if (resolveServer(flags, process.env, main)) await refuseLocationOfDaemon(service, flags, use);

  const { parallel = main.parallel } = flags;
  const { showDeployArgs = reporting.showDeployArgs } = flags;
  return {
    service,
    configuration,
    flags,
    names,
    common: {
      parallel,
      show_deploy_args: showDeployArgs,
      keys: machineKeysOf(flags),
    },
    assumeYes: flags.assumeYes ?? main.assumeYes,
    output: new ResultWriter({
      // Without a format a terminal gets only the summary, which has no place for `deploy_kwargs`.
      format: flags.output ?? main.output ?? (showDeployArgs ? 'nested' : undefined),
      indent: flags.outputIndent ?? reporting.outputIndent,
      file: flags.outputFile ?? reporting.outputFile,
      append: flags.outputFileAppend ?? reporting.outputFileAppend,
    }),
  };
}

function machineKeysOf({ location, scriptArgs, keepTmp }: SaltFlags): PlanRequest['keys'] {
  return {
    ...(location !== undefined && { location }),
    ...(scriptArgs !== undefined && { script_args: scriptArgs }),
    ...(keepTmp && { keep_tmp: true }),
  };
}
