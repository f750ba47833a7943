import type { MachineRequestOptions } from '../../config/configuration.ts';
import { readWorkspace, type Workspace } from '../workspace.ts';
import type { SaltFlags } from './flags.ts';
import { Output } from './output.ts';

/** One salt-cloud command line, with the main file filling in for flags that were not typed. */
export interface Invocation extends Workspace {
  flags: SaltFlags;
  names: string[];
  parallel: boolean;
  assumeYes: boolean;
  machineOptions: MachineRequestOptions;
  output: Output;
}

export function readInvocation(flags: SaltFlags, names: string[]): Invocation {
  const workspace = readWorkspace(flags);
  const { main } = workspace.configuration;
  return {
    ...workspace,
    flags,
    names,
    parallel: flags.parallel ?? main.parallel,
    assumeYes: flags.assumeYes ?? main.assumeYes,
    machineOptions: { mapId: flags.mapId, flags: flags.deploy ? {} : { deploy: false } },
    output: new Output(flags.output ?? main.output),
  };
}
