/** An instance does not show its instance store, but its type's name does. */
import type { Machine } from '../../contract/driver.ts';
import type { Part } from '../../contract/parts.ts';

const FAMILIES_WITH_STORE = [
  // A `d` after the generation stands for local disks.
  /^[a-z]+\d+[a-z]*d/,
  // Storage and most accelerated families have them without it.
  /^(d|f|h|hs|i|im|is|trn)\d/,
  /^(g2|g5|gr?([6-9]|\d\d)[a-z]*|p([5-9]|\d\d).*)$/,
  /^(c1|c3|cc2|cr1|m1|m2|m3|r3|x1|x1e|dl1|mac-m4.*)$/,
];

export function hasInstanceStore(size: string): boolean {
  const [family = ''] = size.split('.');
  return FAMILIES_WITH_STORE.some((pattern) => pattern.test(family));
}

/** Its disks count as one part, since a stop or a termination empties them all. */
export function instanceStoreOf({ id, size }: Pick<Machine, 'id' | 'size'>): Part[] {
  if (!hasInstanceStore(size)) return [];
  return [{ kind: 'local_ssd', name: 'instance-store', id: `${id}/instance-store` }];
}
