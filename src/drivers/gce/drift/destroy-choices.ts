/** What goes with a machine is marked on it, and that mark decides a prune or a destroy by name. */
import type { MachineSpec } from '../../../config/model/spec.ts';
import type { Difference } from '../../contract/drift.ts';
import type { Instance } from '../api/sdk.ts';
import { DELETE_ADDRESS_LABEL, DELETE_BOOT_DISK_LABEL, marksOfInstance } from '../marks.ts';
import { differing } from './difference.ts';

const CHOICES = [
  { field: 'delete_address', option: 'releaseAddresses', label: DELETE_ADDRESS_LABEL },
  { field: 'delete_boot_pd', option: 'deleteBootDisk', label: DELETE_BOOT_DISK_LABEL },
] as const;

export const isDestroyChoice = (field: string): boolean =>
  CHOICES.some((choice) => choice.field === field);

/** A machine with no such mark follows its profile, and so has not drifted. */
export function compareDestroyChoices(
  { onDestroy }: MachineSpec,
  { labels }: Instance,
): Difference[] {
  const marked = marksOfInstance(labels).onDestroy;
  return CHOICES.filter(({ option }) => marked[option] !== undefined).flatMap(({ field, option }) =>
    differing(field, onDestroy[option] ?? false, marked[option], 'in-place'),
  );
}

export function withDestroyChoices(labels: Record<string, string>, differences: Difference[]) {
  const modified = { ...labels };
  for (const { field, label } of CHOICES) {
    const difference = differences.find((one) => one.field === field);
    if (difference) modified[label] = String(difference.wanted);
  }
  return modified;
}
