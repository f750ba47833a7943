/**
 * Derives a resource's map id. Machines carry it, so no release may ever derive another.
 *
 * No two resources share an id, because of what Kubernetes forbids in names. A namespace has no `_`,
 * so the second `_` ends it, and it never ends in `-`, as a shortened one does. A name has no `_`
 * and no two dots in a row, so only a shortened one holds `__`.
 */
import { createHash } from 'node:crypto';

const LONGEST_ID = 63;
const LONGEST_NAMESPACE = 30;
/** These digits of base 36 hold 82 bits, which is too many to search for a name that collides. */
const HASH_DIGITS = 16;

export function mapIdOf({ namespace, name }: { namespace: string; name: string }): string {
  const prefix = `k8s_${fit(namespace, LONGEST_NAMESPACE, `-${hashOf(namespace)}-`)}_`;
  return prefix + fit(name.replaceAll('.', '_'), LONGEST_ID - prefix.length, `__${hashOf(name)}`);
}

const fit = (text: string, room: number, ending: string): string =>
  text.length <= room ? text : text.slice(0, room - ending.length) + ending;

function hashOf(text: string): string {
  const hex = createHash('sha256').update(text).digest('hex');
  return BigInt(`0x${hex}`).toString(36).slice(-HASH_DIGITS);
}
