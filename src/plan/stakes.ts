/** What an action loses and what it keeps. A run deletes only what its plan listed as lost. */
import type { DestroyOptions } from '../config/model/spec.ts';
import type { Machine } from '../drivers/contract/driver.ts';
import type { Resource } from '../drivers/contract/resources.ts';
import type { AttachedPart, Part, PartName } from '../drivers/contract/parts.ts';
import type { Kept } from '../drivers/contract/way-back.ts';
import { incarnationOf } from './identity.ts';

export interface Stakes {
  loses: Part[];
  keeps: Part[];
  /**
   * An action that ends a replacement lists here those of `loses` that were kept as its way back.
   */
  kept?: Kept[];
}

export const NO_STAKES: Stakes = { loses: [], keeps: [] };

export const machinePart = (machine: Machine): Part => ({
  kind: 'machine',
  name: machine.name,
  id: incarnationOf(machine),
});

/** Stands for whatever an unfinished run makes of that name before this run reaches it. */
export const futureMachinePart = (name: string): Part => ({
  kind: 'machine',
  name,
  id: null,
  note: 'whatever an unfinished run makes of it',
});

export const isFutureMachine = ({ kind, id }: Part): boolean => kind === 'machine' && id === null;

export function resourcePart({ kind, name, id, ip }: Resource, diskKind: Part['kind']): Part {
  return { kind: kind === 'address' ? kind : diskKind, name, id, ...(ip && { note: ip }) };
}

/** An address that is not reserved has no name but its IP, and ends with the machine. */
export function addressParts(machine: Machine, reserved: Resource[]): AttachedPart[] {
  return [...machine.publicIps, ...machine.privateIps].map((ip) => {
    const address = reserved.find((one) => one.ip === ip);
    return address
      ? { kind: 'address', name: address.name, id: address.id, note: ip, goesWithMachine: false }
      : { kind: 'address', name: ip, id: ip, goesWithMachine: true };
  });
}

export function stakesOfDestroy(parts: AttachedPart[], options: DestroyOptions): Stakes {
  const isAskedFor = ({ kind }: Part) =>
    (kind === 'address' && options.releaseAddresses) ||
    (kind === 'boot_disk' && options.deleteBootDisk);
  return divide(parts, (part) => part.goesWithMachine || Boolean(isAskedFor(part)));
}

const isAmong = (names: PartName[]) => (part: Part) =>
  names.some(({ kind, name }) => kind === part.kind && name === part.name);

export function stakesOfReplacement(parts: AttachedPart[], inherited: PartName[]): Stakes {
  const isInherited = isAmong(inherited);
  const described = parts.map((part) => {
    if (part.goesWithMachine || isInherited(part)) return part;
    return {
      ...part,
      note: [part.note, 'not given to the new machine'].filter(Boolean).join(', '),
    };
  });
  return divide(described, (part) => part.goesWithMachine && !isInherited(part));
}

export function stakesOfUpdate(parts: AttachedPart[], lost: PartName[]): Stakes {
  return divide(parts, isAmong(lost));
}

function divide(parts: AttachedPart[], isLost: (part: AttachedPart) => boolean): Stakes {
  const stakes: Stakes = { loses: [], keeps: [] };
  for (const attached of parts) {
    const { goesWithMachine: _, ips: __, ...part } = attached;
    (isLost(attached) ? stakes.loses : stakes.keeps).push(part);
  }
  return stakes;
}

/** Joins the parts of both, and lists each part once. */
export function joinStakes(first: Stakes, second: Partial<Stakes>): Stakes {
  const { loses = [], keeps = [] } = second;
  const isIn = (parts: Part[]) => (part: Part) =>
    parts.some(({ kind, name, id }) => kind === part.kind && name === part.name && id === part.id);
  const allLost = [...first.loses, ...loses.filter((part) => !isIn(first.loses)(part))];
  const allKept = [...first.keeps, ...keeps.filter((part) => !isIn(first.keeps)(part))];
  const kept = first.kept ?? second.kept;
  return {
    loses: allLost,
    keeps: allKept.filter((part) => !isIn(allLost)(part)),
    ...(kept && { kept }),
  };
}
