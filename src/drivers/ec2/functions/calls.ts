/** What EC2's functions and actions have in common. */
import { LATE_ARRIVAL_MS, type Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import type { ActionContext, Callable, FunctionContext } from '../../contract/functions.ts';
import { matching, type Arguments, type FunctionParameters } from '../../kit/parameters.ts';
import { unlessMissing } from '../api/failures.ts';
import { filtersOf } from '../api/filters.ts';
import type { RegionApi } from '../api/region.ts';
import type { Filter, ResourceType, TagSpecification } from '../api/sdk.ts';
import type { Ec2Driver } from '../driver.ts';
import { MARKS, tagList, type Tags } from '../tags/marks.ts';
import { DEVICE_NAME } from '../volumes/wanted.ts';

/** An id that a person has typed is more often wrong than new, so it is not awaited for the whole lag. */
export const TYPED_ID_MS = 15_000;

/** `region` is the provider's for a function, and the machine's for an action. */
export type OnProvider = FunctionContext<Ec2Driver> & { region: RegionApi };
export type OnMachine = ActionContext<Ec2Driver> & { region: RegionApi };

interface Declaration<Of extends FunctionParameters, Context> extends Pick<
  Callable<never>,
  'readsOnly' | 'takesOthers' | 'givesSecret'
> {
  parameters: Of;
  check?(args: Arguments<Of>): void;
  run(args: Arguments<Of>, context: Context): Promise<unknown>;
}

export function define<
  Of extends FunctionParameters,
  Given extends FunctionContext<Ec2Driver> & Partial<ActionContext> = FunctionContext<Ec2Driver>,
>(declaration: Declaration<Of, Given & { region: RegionApi }>): Callable<Given> {
  return {
    ...declaration,
    run(args, context) {
      const { api } = context.driver;
      const region = api.in(context.machine?.location ?? api.connection.region);
      // The engine has read the arguments with these very parameters.
      return declaration.run(args as Arguments<Of>, { ...context, region });
    },
  };
}

export const defineAction = <Of extends FunctionParameters>(
  declaration: Declaration<Of, OnMachine>,
) => define<Of, ActionContext<Ec2Driver>>(declaration);

export const idOf = (prefix: string) =>
  matching(`an id that starts with "${prefix}-"`, new RegExp(`^${prefix}-[\\da-z]+$`));

export const ZONE = matching('a zone, such as eu-west-1a', /^[a-z]+(-[a-z]+)+-\d+[a-z\d-]*[a-z]$/);
export const REGION = matching('a region, such as eu-west-1', /^[a-z]+(-[a-z]+)+-\d+$/);
export const DEVICE = matching('a device, such as /dev/sdf', DEVICE_NAME);

/** Looks for something that an argument names, and rejects if EC2 does not soon show it. */
export async function named<T>(
  region: RegionApi,
  what: string,
  look: () => Promise<T | undefined>,
): Promise<T> {
  const found = await region.watch(look, Math.min(region.readLagMs, TYPED_ID_MS));
  if (found !== undefined) return found;
  throw new DriverError('not-found', `EC2 shows no ${what} in ${region.name}.`, { definite: true });
}

/** Makes a read about the machine, whose id EC2 may not know yet if it is new. */
export const aboutMachine = <T>({ region, machine }: OnMachine, read: () => Promise<T>) =>
  region.until(machine.id, () => read().catch(unlessMissing), region.readLagMs);

/** Does what `context.write` does, and resolves to the result of the attempt that succeeded. */
export async function written<T>(
  context: FunctionContext,
  attempt: (write: Write) => Promise<T>,
): Promise<T> {
  let result!: T;
  await context.write(async (write) => {
    result = await attempt(write);
  });
  return result;
}

export const taggedAs = (ResourceType: ResourceType, tags: Tags): TagSpecification[] => [
  { ResourceType, Tags: tagList(tags) },
];

/** This tag takes the place of a client token for a call that has none. */
export const requestTag = ({ id }: Write): Tags => ({ [MARKS.request]: id });

/** Finds by its `requestTag` what an earlier send has made. It gives up only once no lag can hide that. */
export async function madeEarlier<Item>(
  { driver, region }: OnProvider,
  write: Write,
  list: (filters: Filter[]) => Promise<Item[]>,
): Promise<Item | undefined> {
  if (!write.repeated) return undefined;
  const look = async () => (await list(filtersOf({ [`tag:${MARKS.request}`]: write.id })))[0];
  return region.watch(look, LATE_ARRIVAL_MS + driver.readLagMs);
}

/** salt-cloud gives some listings in a pair, with the URL of the request in second place. */
export const withRequest = (items: unknown[], action: string) => [items, `?Action=${action}`];
