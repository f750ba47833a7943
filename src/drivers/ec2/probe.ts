/**
 * Gets a fresh read from a cloud whose reads lag: it sets a tag, and waits for a read that shows it.
 * That read shows every earlier write to the resource too, whoever made it.
 */
import { randomUUID } from 'node:crypto';
import type { Write } from '../contract/driver.ts';
import { DriverError, isFailure } from '../contract/errors.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import type { RegionApi } from './api/region.ts';
import type { Address, Instance, Tag } from './api/sdk.ts';
import type { InstanceRef, Instances } from './instances.ts';
import { isDoomed, isMachine, refOf } from './machine.ts';
import { MARKS, tagsOf } from './marks.ts';

export const isMissing = (error: unknown): boolean => isFailure(error, 'not-found');

/** A `catch` with this lets a call succeed whose resource is gone. */
export function unlessMissing(error: unknown): undefined {
  if (!isMissing(error)) throw error;
}

/** Resolves to undefined if the resource does not exist. */
async function readPresent<Item extends { Tags?: Tag[] }>(
  region: RegionApi,
  id: string,
  read: () => Promise<Item | undefined>,
  write: Write,
): Promise<Item | undefined> {
  const tag = { Key: MARKS.probe, Value: randomUUID() };
  const tagging = { Resources: [id], Tags: [tag] };
  const setTag = () => region.write('CreateTags', tagging, write).catch(unlessMissing);
  // EC2 may also deny knowing a resource that is new.
  if (!(await region.watch(setTag, region.readLagMs))) return undefined;

  const { item } = await region.until(`the present state of ${id}`, async () => {
    const shown = await read();
    if (tagsOf(shown)[tag.Key] === tag.Value) return { item: shown };
    // It may have been deleted meanwhile, or a run of another store may have overwritten the tag.
    if (shown && !(tag.Key in tagsOf(shown))) return undefined;
    return !(await setTag()) && { item: undefined };
  });
  await region.write('DeleteTags', tagging, write).catch(unlessMissing);
  return item && { ...item, Tags: item.Tags?.filter(({ Key }) => Key !== tag.Key) };
}

export function presentAddress(region: RegionApi, id: string, write: Write) {
  return readPresent<Address>(region, id, () => region.addresses.byId(id), write);
}

/** Reads instances afresh, and confirms changes that an older reading could seem to show. */
export class Prober {
  private readonly api: Ec2Api;
  private readonly instances: Instances;

  constructor(api: Ec2Api, instances: Instances) {
    this.api = api;
    this.instances = instances;
  }

  /** Rejects if the instance is gone. */
  async present({ id, location }: InstanceRef, write: Write): Promise<Instance> {
    const read = () => this.instances.read(location, id);
    const instance = await readPresent(this.api.in(location), id, read, write);
    if (instance && !isDoomed(instance)) return instance;
    throw new DriverError('not-found', `The instance ${id} has been terminated.`, {
      definite: true,
    });
  }

  /** Waits until the instance is as `isDone` asks, and tells the engine. `what` is as in "with an address". */
  async confirm(
    instance: Instance,
    isDone: (shown: Instance) => boolean,
    what: string,
    write: Write,
  ): Promise<void> {
    const ref = refOf(instance);
    const done = await this.api.in(ref.location).until(`${ref.id} ${what}`, async () => {
      const shown = await this.present(ref, write);
      return isDone(shown) && shown;
    });
    if (isMachine(done)) await this.api.host.saw?.(this.instances.machineOf(done));
  }
}
