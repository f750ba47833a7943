import { nameOf, placeOf } from './format.ts';
import type { AddressHistory, ComputeHistory, InstanceHistory } from './inspection.ts';
import type { WireAddress, WireInstance } from './wire.ts';

/** What became of each instance and address that this process saw requested. */
export class HistoryRecorder {
  private readonly instances = new Map<string, InstanceHistory>();
  private readonly addresses = new Map<string, AddressHistory>();

  instanceRequested({ id, name, zone, selfLink }: WireInstance, requestedAt: number): void {
    const { project } = placeOf(selfLink);
    this.instances.set(id, { id, project, zone: nameOf(zone), name, requestedAt });
  }

  addressRequested({ id, name, region, selfLink }: WireAddress, requestedAt: number): void {
    const { project } = placeOf(selfLink);
    const entry = { id, project, region: nameOf(region), name, requestedAt, everInUse: false };
    this.addresses.set(id, entry);
  }

  ran(instance: WireInstance, addresses: WireAddress[], at: number): void {
    const entry = this.instances.get(instance.id);
    if (entry) entry.runningAt ??= at;
    for (const { id } of addresses) {
      const served = this.addresses.get(id);
      if (served) served.everInUse = true;
    }
  }

  ended({ id }: WireInstance | WireAddress, how: 'failedAt' | 'deletedAt', at: number): void {
    const entry = this.instances.get(id) ?? this.addresses.get(id);
    if (entry) entry[how] = at;
  }

  read(): ComputeHistory {
    return structuredClone({
      instances: [...this.instances.values()],
      addresses: [...this.addresses.values()],
    });
  }
}
