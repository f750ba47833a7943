/** The keys of a guest's config that can keep it from starting, and that lose nothing when put back. */
import type { Hardware } from '../../contract/drift.ts';
import type { Guest } from '../guest.ts';
import { setting, type ConfigChange } from './change.ts';

const HARDWARE_KEY =
  /^(memory|balloon|swap|hugepages|cores|sockets|vcpus|cpu|affinity|numa\d*|machine|bios|kvm|vga|(net|hostpci|usb|dev)\d+)$/;

/** The values that those changes would overwrite. */
export function hardwareBefore(changes: ConfigChange[], { config }: Guest): Hardware {
  const keys = changes.flatMap(({ edit }) => (edit && HARDWARE_KEY.test(edit.key) ? edit.key : []));
  return Object.fromEntries(keys.map((key) => [key, config[key] ?? null]));
}

export function changesBackTo(hardware: Hardware, { config }: Guest): ConfigChange[] {
  return Object.entries(hardware).flatMap(([field, wanted]): ConfigChange[] => {
    const found = config[field] ?? null;
    if (found === wanted) return [];
    return [{ field, wanted, found, remedy: 'restart', edit: setting(field, wanted) }];
  });
}
