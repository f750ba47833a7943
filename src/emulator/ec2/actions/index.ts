import { Ec2Error } from '../model/errors.ts';
import type { Region } from '../model/world.ts';
import type { Action, Prepared, Reply } from './action.ts';
import { ADDRESS_ACTIONS } from './addresses.ts';
import { ATTRIBUTE_ACTIONS } from './attributes.ts';
import { CATALOGUE_ACTIONS } from './catalogue.ts';
import { INSTANCE_ACTIONS } from './instances.ts';
import { INTERFACE_ACTIONS } from './interfaces.ts';
import { KEY_PAIR_ACTIONS } from './key-pairs.ts';
import { LAUNCH_ACTIONS } from './launch.ts';
import { NETWORK_ACTIONS } from './networks.ts';
import { POWER_ACTIONS } from './power.ts';
import { SNAPSHOT_ACTIONS } from './snapshots.ts';
import { STS_ACTIONS } from './sts.ts';
import { TAG_ACTIONS } from './tags.ts';
import { VOLUME_ACTIONS } from './volumes.ts';

export type Service = 'ec2' | 'sts';

/** Every action that the emulator serves. */
export const ACTIONS: Record<Service, Record<string, Action>> = {
  ec2: {
    ...ADDRESS_ACTIONS,
    ...ATTRIBUTE_ACTIONS,
    ...CATALOGUE_ACTIONS,
    ...INSTANCE_ACTIONS,
    ...INTERFACE_ACTIONS,
    ...KEY_PAIR_ACTIONS,
    ...LAUNCH_ACTIONS,
    ...NETWORK_ACTIONS,
    ...POWER_ACTIONS,
    ...SNAPSHOT_ACTIONS,
    ...TAG_ACTIONS,
    ...VOLUME_ACTIONS,
  },
  sts: STS_ACTIONS,
};

export function prepare(service: Service, name: string, parameters: object): Prepared {
  const found = Object.hasOwn(ACTIONS[service], name) ? ACTIONS[service][name] : undefined;
  if (found) return found(parameters);
  throw new Ec2Error('InvalidAction', `The action ${name} is not valid for this web service.`);
}

/** Serves an EC2 action for the account's owner, who meets no fault, limit or policy. */
export function actOn(region: Region, name: string, parameters: object): Reply {
  const caller = { account: region.account, arn: `arn:aws:iam::${region.account}:root` };
  return prepare('ec2', name, parameters).serve(region, { caller });
}
