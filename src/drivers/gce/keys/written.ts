/** A key that the files leave out gives a new machine its default, and leaves an existing one as it is. */
import type { KeyReader } from './reader.ts';

/** The keys that have a default which a machine can differ from. */
export const COMPARED_IF_WRITTEN = [
  'deletion_protection',
  'ex_accelerator_count',
  'ex_accelerator_type',
  'ex_disk_auto_delete',
  'ex_disk_type',
  'ex_service_accounts',
  'external_ip',
  'external_ipv6',
  'internal_ip',
  'internal_ipv6',
  'ip_forwarding',
  'network',
  'preemptible',
  'shielded_vm',
  'spot',
  'spot_termination_action',
];

const SHIELDING = ['secure_boot', 'vtpm', 'integrity_monitoring'];

/** Call it once the keys are known to be sound. A field inside a key is given as `key.field`. */
export function readWritten(keys: KeyReader): string[] {
  const written = new Set(COMPARED_IF_WRITTEN.filter((key) => keys.has(key)));
  // Here alone, null is a value: no public address.
  if (keys.source.raw('external_ip') === null) written.add('external_ip');
  if (keys.boolean('spot') || keys.boolean('preemptible')) written.add('spot').add('preemptible');
  // A count of 0 is the way to ask for no GPU, and any other has no effect without a type.
  if (keys.integer('ex_accelerator_count') === 0) written.add('ex_accelerator_type');
  if (!written.has('ex_accelerator_type')) written.delete('ex_accelerator_count');

  const [account] = keys.list('ex_service_accounts') ?? [];
  return [
    ...written,
    ...fieldsOf(account).map((field) => `ex_service_accounts.${field}`),
    ...shieldingFields(keys).map((field) => `shielded_vm.${field}`),
  ];
}

export function isShieldingMapping({ source }: KeyReader): boolean {
  const value = source.raw('shielded_vm');
  return typeof value === 'object' || (typeof value === 'string' && value.includes('{'));
}

/** `shielded_vm: false` leaves all to Google but secure boot, which it never turns on unasked. */
function shieldingFields(keys: KeyReader): string[] {
  if (!keys.has('shielded_vm')) return [];
  if (isShieldingMapping(keys)) return fieldsOf(keys.mapping('shielded_vm'));
  return keys.boolean('shielded_vm') ? SHIELDING : ['secure_boot'];
}

const fieldsOf = (mapping: unknown): string[] =>
  Object.entries(mapping ?? {}).flatMap(([field, value]) => (value === null ? [] : field));
