import { nameOf, placeOf } from './format.ts';
import type { AddressHistory, History, InstanceHistory } from './inspection.ts';
import type { Address, Instance } from './wire.ts';

/** What became of each instance and address that this process saw requested. */
export class Chronicle {
  private readonly instances = new Map<string, InstanceHistory>();
  private readonly addresses = new Map<string, AddressHistory>();

  instanceRequested({ id, name, zone, selfLink }: Instance, requestedAt: number): void {
    const { project } = placeOf(selfLink);
    this.instances.set(id, { id, project, zone: nameOf(zone), name, requestedAt });
  }

  addressRequested({ id, name, region, selfLink }: Address, requestedAt: number): void {
    const { project } = placeOf(selfLink);
    const entry = { id, project, region: nameOf(region), name, requestedAt, everInUse: false };
    this.addresses.set(id, entry);
  }

  ran(instance: Instance, addresses: Address[], at: number): void {
    const entry = this.instances.get(instance.id);
    if (entry) entry.runningAt ??= at;
    for (const { id } of addresses) {
      const served = this.addresses.get(id);
      if (served) served.everInUse = true;
    }
  }

  ended({ id }: Instance | Address, how: 'failedAt' | 'deletedAt', at: number): void {
    const entry = this.instances.get(id) ?? this.addresses.get(id);
    if (entry) entry[how] = at;
  }

  read(): History {
    return structuredClone({
      instances: [...this.instances.values()],
      addresses: [...this.addresses.values()],
    });
  }
}
