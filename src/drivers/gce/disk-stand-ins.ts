/**
 * A disk cannot be renamed, so one that is made while its namesake is kept gets a stand-in name. That
 * follows from the name in the files alone, which is how any later run knows the disk.
 */
import { hash } from 'node:crypto';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Kept } from '../contract/way-back.ts';
import { newDiskNames } from './disk-names.ts';
import type { GceSettings } from './settings.ts';

type Spec = MachineSpec<GceSettings>;

/** Each successor that is replaced before it has been deployed takes up one more. */
const GENERATIONS = [2, 3, 4, 5, 6, 7, 8, 9];
const SUFFIX = /-v[2-9]-[\da-f]{4}$/;
const LONGEST_STEM = 55;

/** The name itself, and then its stand-ins: `db`, `db-v2-7bdc` and so on. This is a stored format. */
export function namesFor(listed: string): string[] {
  const digest = hash('sha256', listed).slice(0, 4);
  return [
    listed,
    ...GENERATIONS.map((nth) => `${listed.slice(0, LONGEST_STEM)}-v${nth}-${digest}`),
  ];
}

export const standsFor = (disk: string, listed: string): boolean =>
  disk === listed || (SUFFIX.test(disk) && namesFor(listed).includes(disk));

/** The name by which the files know the disk, unless that was too long to be part of its own. */
export function listedNameOf(disk: string): string {
  const stem = disk.replace(SUFFIX, '');
  return standsFor(disk, stem) ? stem : disk;
}

export const diskNameFor = ({ standIns }: GceSettings, listed: string): string =>
  standIns && Object.hasOwn(standIns, listed) ? (standIns[listed] ?? listed) : listed;

/** Adds stand-in names to the spec, and leaves those that it already has as they are. */
export function withStandIns(spec: Spec, more: [listed: string, disk: string][]): Spec {
  if (more.length === 0) return spec;
  const standIns = { ...Object.fromEntries(more), ...spec.settings.standIns };
  return { ...spec, settings: { ...spec.settings, standIns } };
}

export function successorOf(spec: Spec, kept: Kept[]): Spec {
  const inTheWay = kept.filter(({ location }) => spec.locations.includes(location));
  const isFree = (disk: string) => inTheWay.every(({ name }) => name !== disk);
  const standIns = newDiskNames(spec.name, spec.settings)
    .filter((listed) => kept.some(({ name }) => standsFor(name, listed)))
    .map((listed): [string, string] => [listed, namesFor(listed).find(isFree) ?? listed]);
  return withStandIns({ ...spec, settings: { ...spec.settings, isSuccessor: true } }, standIns);
}
