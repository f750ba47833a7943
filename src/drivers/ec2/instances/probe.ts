/**
 * Gets a fresh read from a cloud whose reads lag: it sets a tag, and waits for a read that shows it.
 * That read has every earlier tag too, whoever set it. Its other fields may still be a little older.
 */
import { randomUUID } from 'node:crypto';
import { steadyTimeOf } from '../../../base/clock.ts';
import type { Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { unlessMissing } from '../api/failures.ts';
import { watchLag } from '../api/lag.ts';
import type { RegionApi } from '../api/region.ts';
import type { Address, Instance, Tag, Volume } from '../api/sdk.ts';
import { isFromBefore, type InstanceRef, type Instances } from './instances.ts';
import { isDoomed, isMachine, refOf } from '../machine.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';

const RETAG_MS = 5000;

interface Probe<Item> {
  id: string;
  read: () => Promise<Item | undefined>;
  /** The wait goes on until this accepts the reading. `what` describes that, as in "with an address". */
  until?: { isDone: (item: Item) => boolean; what: string };
  /**
   * The resource existed at this time, which by default is now. EC2 may deny knowing a new
   * one, so a denial is believed only once the lag has passed since.
   */
  existedAt?: number;
}

/** Resolves to undefined if the resource does not exist. */
async function readPresent<Item extends { Tags?: Tag[] }>(
  region: RegionApi,
  { id, read, until, existedAt = Date.now() }: Probe<Item>,
  write: Write,
): Promise<Item | undefined> {
  const tag = { Key: MARKS.probe, Value: randomUUID() };
  const tagging = { Resources: [id], Tags: [tag] };
  let taggedAt = 0;
  const setTag = () => {
    taggedAt = performance.now();
    return region.write('CreateTags', tagging, write).catch(unlessMissing);
  };
  const deniableUntil = steadyTimeOf(existedAt) + region.readLagMs;
  if (!(await region.watch(setTag, deniableUntil - performance.now()))) return undefined;

  const { item } = await region.until(`${id} ${until?.what ?? 'as it is now'}`, async () => {
    const shown = await read();
    const isFresh = shown && tagsOf(shown)[tag.Key] === tag.Value;
    if (isFresh) return (until?.isDone(shown) ?? true) && { item: shown };
    // It may have been deleted meanwhile, or another probe may have overwritten the tag.
    if (performance.now() < taggedAt + RETAG_MS) return false;
    return !(await setTag()) && performance.now() >= deniableUntil && { item: undefined };
  });
  await region.write('DeleteTags', tagging, write).catch(unlessMissing);
  return item && { ...item, Tags: item.Tags?.filter(({ Key }) => Key !== tag.Key) };
}

export function presentAddress(region: RegionApi, id: string, write: Write, existedAt?: number) {
  const read = () => region.addresses.byId(id);
  return readPresent<Address>(region, { id, read, existedAt }, write);
}

export async function presentVolume(region: RegionApi, id: string, write: Write) {
  const read = () => region.volumes.byId(id);
  const existedAt = (await read())?.CreateTime?.getTime();
  return readPresent<Volume>(region, { id, read, existedAt }, write);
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
  async present(
    ref: InstanceRef,
    write: Write,
    until?: Probe<Instance>['until'],
  ): Promise<Instance> {
    const { id, location } = ref;
    const read = () => this.instances.read(location, id);
    const ends = until && {
      ...until,
      isDone: (one: Instance) => isDoomed(one) || until.isDone(one),
    };
    const instance = await readPresent(this.api.in(location), { id, read, until: ends }, write);
    if (instance && !isDoomed(instance)) return instance;
    const message = `The instance ${id} has been terminated.`;
    throw new DriverError('not-found', message, { definite: true });
  }

  /** Waits until the instance is as `isDone` asks, and tells the engine. */
  async confirm(
    instance: Instance,
    isDone: (shown: Instance) => boolean,
    what: string,
    write: Write,
  ): Promise<void> {
    const isPastLag = watchLag(this.api.connection.readLagMs);
    const isShown = (shown: Instance) =>
      isDone(shown) && (!isFromBefore(instance, shown) || isPastLag());
    const done = await this.present(refOf(instance), write, { isDone: isShown, what });
    if (isMachine(done)) await this.api.host.saw?.(this.instances.machineOf(done));
  }
}
