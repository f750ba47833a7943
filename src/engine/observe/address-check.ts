import type { AddressNeed, MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import {
  describeMismatch,
  describeUnreserved,
  findAddress,
  otherHolders,
} from '../../drivers/kit/addresses.ts';
import type { Action, PlannedAddress } from '../../plan/plan.ts';
import type { Clouds } from '../cloud/clouds.ts';

interface AddressLookup {
  need: AddressNeed;
  address: Resource | undefined;
}

/** Names the machines whose addresses are no obstacle to the spec, because they can move. */
type GiversTo = (spec: MachineSpec) => Promise<string[]>;

/** Looks up the static addresses of a plan's machines, each once. */
export class AddressBook {
  readonly warnings: string[] = [];
  private readonly clouds: Clouds;
  private readonly giversTo: GiversTo;
  private readonly lookups = new Map<AddressNeed, Promise<Resource | undefined>>();

  constructor(clouds: Clouds, giversTo: GiversTo) {
    this.clouds = clouds;
    this.giversTo = giversTo;
  }

  /** Explains why a machine could not be given its addresses. Rejects if they cannot be read. */
  async obstacleTo(spec: MachineSpec, found?: Machine): Promise<string | undefined> {
    const [lookups, givers] = await Promise.all([this.lookUp(spec), this.giversTo(spec)]);
    return lookups.map((one) => describeObstacle(one, found, givers)).find(Boolean);
  }

  /** Adds the addresses that the action would reserve or reuse. */
  async annotate(action: Action): Promise<Action> {
    const { kind } = action;
    if (kind !== 'replace' && kind !== 'update' && (kind !== 'create' || action.found))
      return action;
    const { spec, found } = action;
    try {
      const isDue = ({ address }: AddressLookup) =>
        kind !== 'update' || !address?.users.includes(spec.name);
      const due = (await this.lookUp(spec)).filter(isDue);
      const obstacle = await this.obstacleTo(spec, found);
      const outcome = kind === 'create' ? 'Creating it is likely to fail. ' : '';
      if (obstacle) this.warnings.push(`${spec.name}: ${outcome}${obstacle}`);
      return { ...action, staticAddresses: due.flatMap(plannedAddress) };
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      const message = `Its addresses could not be read. ${error.message}`;
      return { ...action, uncompared: { kind: error.kind, message } };
    }
  }

  find(spec: MachineSpec, need: AddressNeed): Promise<Resource | undefined> {
    const address = this.lookups.get(need) ?? this.read(spec, need);
    this.lookups.set(need, address);
    return address;
  }

  private lookUp(spec: MachineSpec): Promise<AddressLookup[]> {
    const lookUp = async (need: AddressNeed) => ({ need, address: await this.find(spec, need) });
    return Promise.all(spec.addresses.map(lookUp));
  }

  private async read(spec: MachineSpec, need: AddressNeed): Promise<Resource | undefined> {
    const { resources } = await this.clouds.driverFor(spec);
    return findAddress(resources, need, { likelyAbsent: true });
  }
}

function describeObstacle(
  { need, address }: AddressLookup,
  found: Machine | undefined,
  givers: string[],
): string | undefined {
  if (!address) return need.name === undefined ? describeUnreserved(need) : undefined;
  const entitled = [...givers, need.interfaceId];
  const holders = otherHolders(address, found?.name).filter((name) => !entitled.includes(name));
  if (holders.length > 0) return `The address ${address.name} is held by ${holders.join(', ')}.`;
  return describeMismatch(address, need);
}

function plannedAddress({ need, address }: AddressLookup): PlannedAddress[] {
  const name = address?.name ?? need.name;
  if (name === undefined) return [];
  const { region, role } = need;
  return [{ name, region, role, ip: address?.ip ?? null, action: address ? 'reuse' : 'reserve' }];
}
