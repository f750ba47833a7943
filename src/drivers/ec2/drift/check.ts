/** What the comparisons share. Each gives the fields that it has checked, with the way to correct them. */
import { isDeepStrictEqual } from 'node:util';
import type { Difference } from '../../contract/drift.ts';
import type { Machine, Write } from '../../contract/driver.ts';
import { definiteConflict } from '../../contract/errors.ts';
import type { Resource } from '../../contract/resources.ts';
import type { Input, WriteAction } from '../api/actions.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { isMissing } from '../api/failures.ts';
import type { RegionApi } from '../api/region.ts';
import type { Instance } from '../api/sdk.ts';
import type { Instances } from '../instances/instances.ts';
import type { Lookups } from '../lookups.ts';
import { isMachine } from '../machine.ts';
import type { Ec2Resources } from '../resources.ts';
import type { Ec2Settings, Spec } from '../settings.ts';
import type { Related } from './related.ts';

/** The driver lends these parts of itself. */
export interface DriverParts {
  api: Ec2Api;
  instances: Instances;
  lookups: Lookups;
  resources: Ec2Resources;
}

/**
 * Gives the truest reading there is, for a write to build on: its tags are proved fresh, and the rest is
 * as the engine has it, which includes all of cloudctl's own writes. Rejects if the instance is gone.
 */
export async function presentOf(
  parts: DriverParts,
  machine: Machine,
  write: Write,
): Promise<Instance> {
  const { Tags } = await parts.resources.prober.present(machine, write);
  return { ...(await parts.instances.of(machine)), Tags };
}

export function inService(instance: Instance): Instance {
  if (isMachine(instance)) return instance;
  const message = 'A replacement has set it aside since it was read. Plan again.';
  throw definiteConflict(message);
}

/** One reading of an instance, beside its spec. */
export interface Subject extends DriverParts {
  spec: Spec;
  settings: Ec2Settings;
  instance: Instance;
  region: RegionApi;
  related: Related;
}

export interface Mending {
  write: Write;
  /** These are all the fields that the update corrects. */
  fields: string[];
  addresses: Resource[];
}

export interface Check extends Difference {
  differs: boolean;
  /** It is safe to repeat. Checks may share one, which an update then calls once. */
  mend?: (mending: Mending) => Promise<unknown>;
  /** The value comes from another read than the instance's, which has a lag of its own. */
  isReadApart?: boolean;
}

type Rest = Pick<Check, 'remedy'> & Partial<Check>;

/** Gives no check where `wanted` is undefined, since a key that is left out leaves a machine as it is. */
export function check(field: string, wanted: unknown, found: unknown, rest: Rest): Check[] {
  if (wanted === undefined) return [];
  const differs = !isDeepStrictEqual(wanted, found ?? null);
  return [{ field, wanted, found: found ?? null, differs, ...rest }];
}

export const BY_REPLACEMENT: Rest = { remedy: 'replace' };

/** Gives null for a key that the files switch off with False, and undefined for one that they leave out. */
export function asked<Value>({ switchedOff }: Ec2Settings, key: string, value: Value | undefined) {
  return value ?? (switchedOff?.includes(key) ? null : undefined);
}

/** Makes a mend of one call. */
export const sending =
  <A extends WriteAction>({ region }: Pick<Subject, 'region'>, action: A, input: Input<A>) =>
  ({ write }: Pick<Mending, 'write'>) =>
    region.write(action, input, write, { retryIf: isMissing });

export const modifying = (
  subject: Pick<Subject, 'region' | 'instance'>,
  change: Omit<Input<'ModifyInstanceAttribute'>, 'InstanceId'>,
) =>
  sending(subject, 'ModifyInstanceAttribute', {
    InstanceId: subject.instance.InstanceId,
    ...change,
  });
