import type { DriverDefinition } from '../contract/driver.ts';
import { ec2Dialect } from './dialect.ts';
import type { Ec2Connection, Ec2Settings } from './settings.ts';

export const ec2: DriverDefinition<Ec2Connection, Ec2Settings> = {
  dialect: ec2Dialect,

  open: async (provider, host) => (await import('./open.ts')).openEc2Driver(provider, host),

  prepareEmulation: async (origin, _provider, specs) =>
    (await import('./emulation.ts')).prepareEmulation(origin, specs),

  offering: async () => (await import('./functions/offering.ts')).offering,
};
