/** Only `external_ip` floats. Any other address is free once its holder has been changed or destroyed. */
import type {
  AddressingDriver,
  Attachment,
  FloatingDriver,
  WantedAddress,
} from '../../contract/addressing.ts';
import type { Machine, Write } from '../../contract/driver.ts';
import { EXTERNAL_IP } from '../keys/addresses.ts';
import { INTERFACES } from '../keys/interfaces.ts';
import { regionOf } from '../machine.ts';
import type { Ec2Resources } from '../resources.ts';
import type { Ec2Settings, Spec } from '../settings.ts';
import { holdFor } from './holds.ts';
import { PRIMARY, publicIpAt } from './places.ts';

const INTERNAL_IP = 'internal_ip';

export class Ec2Addressing implements AddressingDriver<Ec2Settings> {
  readonly floating: FloatingDriver<Ec2Settings> = {
    key: EXTERNAL_IP,
    withStandIn,
    attach: (machine, attachment, write) => this.attach(machine, attachment, write),
  };
  private readonly resources: Ec2Resources;

  constructor(resources: Ec2Resources) {
    this.resources = resources;
  }

  wantedBy({ addresses, settings }: Spec): WantedAddress[] {
    const { addressTargets, internalIp, interfaces } = settings;
    const fixed = interfaces.flatMap(({ privateIps }) => privateIps);
    return [
      ...addresses.map((need, index) => ({ key: addressTargets[index]?.key ?? EXTERNAL_IP, need })),
      ...(internalIp ? [{ key: INTERNAL_IP, ip: internalIp }] : []),
      ...fixed.filter((ip) => ip !== internalIp).map((ip) => ({ key: INTERFACES, ip })),
    ];
  }

  holdFor(spec: Spec) {
    return holdFor(spec);
  }

  /** Where the files name no subnet, EC2 takes a default one. */
  rangesOf({ settings }: Spec): string[] {
    const { region, placements, interfaces } = settings;
    const subnets = [...placements, ...interfaces.filter(({ subnet }) => subnet)];
    return subnets.map(({ subnet }) => `${region}/${subnet?.id ?? subnet?.name ?? 'default'}`);
  }

  keyHolding(holder: Machine, ip: string, spec: Spec): string | undefined {
    if (regionOf(holder.location) !== spec.settings.region) return undefined;
    if (holder.publicIps.includes(ip)) {
      return holder.extra['ipAddress'] === ip ? EXTERNAL_IP : INTERFACES;
    }
    // Two VPCs can have the same private IP. A subnet that goes by a name may be the holder's.
    const { placements, interfaces } = spec.settings;
    const subnets = [...placements, ...interfaces].flatMap(({ subnet }) => subnet ?? []);
    const isElsewhere =
      holder.privateIps[0] === ip &&
      subnets.length > 0 &&
      subnets.every(({ id }) => id && id !== holder.extra['subnetId']);
    return isElsewhere ? undefined : this.wantedBy(spec).find((one) => one.ip === ip)?.key;
  }

  private async attach(machine: Machine, attachment: Attachment, write: Write): Promise<void> {
    const { addresses, instances } = this.resources;
    const { location } = machine;
    const instance = await instances.fresh(machine);
    if (attachment === 'ephemeral') return addresses.setEphemeral(location, instance, true, write);
    if (attachment !== 'none') {
      return addresses.associate(location, instance, attachment, PRIMARY, write);
    }
    // EC2 would put an ephemeral address in the place of the one that is taken off.
    await addresses.setEphemeral(location, instance, false, write);
    // Either reading may be the older one.
    const ips = new Set([machine.extra['ipAddress'], publicIpAt(instance, PRIMARY)]);
    const publicIps = [...ips].filter((ip) => typeof ip === 'string');
    for (const address of await addresses.heldBy({ ...machine, publicIps })) {
      await addresses.disassociate(location, instance, address, write);
    }
  }
}

function withStandIn(spec: Spec): Spec {
  const { addresses, settings } = spec;
  const stays = (_: unknown, index: number) => settings.addressTargets[index]?.key !== EXTERNAL_IP;
  const addressTargets = settings.addressTargets.filter(stays);
  return {
    ...spec,
    addresses: addresses.filter(stays),
    settings: { ...settings, addressTargets, externalIp: 'ephemeral' },
  };
}
