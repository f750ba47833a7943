import { openService, type Request, type Service } from '../service.ts';
import type { SaltFlags } from './flags.ts';
import { Output } from './output.ts';

/** One salt-cloud command line, with the main file filling in for flags that were not typed. */
export interface Invocation {
  service: Service;
  flags: SaltFlags;
  /** The part of a request that is the same in every mode. */
  common: Pick<Request, 'names' | 'parallel' | 'deploy' | 'mapId'>;
  assumeYes: boolean;
  output: Output;
}

export async function readInvocation(flags: SaltFlags, names: string[]): Promise<Invocation> {
  const { service, main } = await openService(flags);
  const { deploy, mapId, parallel = main.parallel } = flags;
  return {
    service,
    flags,
    common: { names, parallel, deploy, mapId },
    assumeYes: flags.assumeYes ?? main.assumeYes,
    output: new Output(flags.output ?? main.output),
  };
}
