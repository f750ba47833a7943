/** salt-cloud's keys for what cloudctl does not do on EC2, and cloudctl's own for other clouds. */
import type { KeyReader } from './reader.ts';

const IPV6 = 'cloudctl gives an EC2 machine only the IPv6 address that its subnet assigns.';
const REFUSALS: Record<string, string> = {
  instance_id:
    'Give that instance the machine\'s name as its "Name" tag, and take it over with "cloudctl adopt".',
  ssm_document: 'cloudctl does not use SSM. Associate the document by a tag of the machine.',
  external_ipv6: IPV6,
  internal_ipv6: IPV6,
  spot: 'Write "spot_config: {}" for a spot machine.',
  preemptible: 'Write "spot_config: {}" for a spot machine.',
  deletion_protection: 'Write "termination_protection".',
  network: 'The subnet decides the VPC. Write "subnetid" or "subnetname".',
  subnetwork: 'Write "subnetid" or "subnetname".',
};
const COUNT_KEYS = ['min_instance', 'max_instance'];
const SPOT_WAIT_KEYS = ['timeout', 'interval', 'interval_multiplier', 'max_failures'].map(
  (suffix) => `wait_for_spot_${suffix}`,
);
const WINDOWS_KEY = /^(?:win_|winrm_|use_winrm$|smb_port$)/;

export const REFUSED_KEYS = Object.keys(REFUSALS);
export const UNSUPPORTED_KEYS = [...REFUSED_KEYS, ...COUNT_KEYS, ...SPOT_WAIT_KEYS];

export function refuseUnsupported(keys: KeyReader): void {
  for (const [key, advice] of Object.entries(REFUSALS)) {
    if (keys.source.raw(key)) keys.unsupported(key, `"${key}" is not supported on EC2. ${advice}`);
  }
  for (const key of COUNT_KEYS.filter((one) => (keys.integer(one) ?? 1) !== 1)) {
    keys.unsupported(key, `One name is one machine. Remove "${key}", and name each in a map.`);
  }
  // Providers share these with their Linux machines, on which salt-cloud does not use them either.
  const isRefused = keys.has('win_installer') && keys.boolean('deploy') !== false;
  for (const key of isRefused ? [] : keys.source.keys()) {
    if (WINDOWS_KEY.test(key) && keys.source.raw(key))
      keys.warnNoEffect(key, `cloudctl does not deploy to Windows. Remove "${key}".`);
  }
  if (!keys.has('spot_config')) return;
  for (const key of SPOT_WAIT_KEYS.filter((one) => keys.has(one))) {
    keys.warnNoEffect(key, `EC2 grants or refuses a spot launch at once. Remove "${key}".`);
  }
}
