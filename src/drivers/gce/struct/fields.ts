/** What `ex_instance_gce_struct` may hold: the SDK's schema of an instance, less what is not its to set. */
import { capitalized } from '../../../base/wording.ts';
import { messageTypes } from '../api/schema.ts';

export const STRUCT_KEY = 'ex_instance_gce_struct';

export interface Field {
  /** This is a scalar type of Protocol Buffers, or the name of a message. */
  type: string;
  form: 'one' | 'list' | 'mapping';
  choices?: string[];
}

/** Returns undefined for a scalar type. */
export function fieldsOf(message: string): Map<string, Field> | undefined {
  const { fields, nested } = messageTypes()[message] ?? {};
  if (!fields) return undefined;
  const entries = Object.entries(fields).map(([name, { type, rule, keyType }]): [string, Field] => {
    // The SDK types an enum as a string, and keeps its values under the field's name.
    const values = nested?.[capitalized(name)]?.values;
    const choices =
      values && Object.keys(values).filter((one) => !/UNDEFINED|UNSPECIFIED/.test(one));
    const form = rule === 'repeated' ? 'list' : 'one';
    return [name, { type, form: keyType ? 'mapping' : form, choices }];
  });
  return new Map(entries);
}

const use = (keys: string) => `Use ${keys}, which plans and updates know of.`;
const NIC = 'networkInterfaces.0';

/** Each of these is a name or a mark, decides what a machine loses, or has a key of its own. */
const TAKEN = new Map(
  Object.entries({
    name: 'A machine has the name that its map or the command gives it.',
    zone: use('"location"'),
    machineType: use('"size"'),
    disks: use('"volumes" or "ex_disks_gce_struct"'),
    sourceMachineImage: `It would bring disks of its own. ${use('"image" and "volumes"')}`,
    sourceMachineImageEncryptionKey: use('"ex_disks_gce_struct"'),
    labels: use('"labels"'),
    metadata: use('"metadata"'),
    tags: use('"tags"'),
    serviceAccounts: use('"ex_service_accounts"'),
    deletionProtection: use('"deletion_protection"'),
    canIpForward: use('"ip_forwarding"'),
    guestAccelerators: use('"ex_accelerator_type" and "ex_accelerator_count"'),
    shieldedInstanceConfig: use('"shielded_vm"'),
    'scheduling.preemptible': use('"spot" or "preemptible"'),
    'scheduling.onInstanceStopAction':
      'It would let Google discard the data on local SSDs, which no plan could name.',
    [`${NIC}.network`]: use('"network"'),
    [`${NIC}.subnetwork`]: use('"subnetwork"'),
    [`${NIC}.networkIP`]: use('"internal_ip"'),
    [`${NIC}.accessConfigs`]: use('"external_ip" and "network_tier"'),
    [`${NIC}.stackType`]: use('"external_ipv6" or "internal_ipv6"'),
    [`${NIC}.ipv6AccessConfigs`]: use('"external_ipv6"'),
    [`${NIC}.ipv6Address`]: use('"internal_ipv6"'),
    [`${NIC}.internalIpv6PrefixLength`]: use('"internal_ipv6"'),
  }),
);

const OUTPUT_ONLY =
  /^(?:id|status\w*|selfLink|cpuPlatform|\w+Timestamp|labelFingerprint|resourceStatus|satisfies\w+|startRestricted|networkInterfaces\.\d+\.(?:name|ipv6AccessType))$|(?:^|\.)(?:kind|fingerprint|sha256)$/;

/** Says why the struct cannot set the field at that path, and what to do instead. */
export function whyNotSet(path: string[]): string | undefined {
  const dotted = path.join('.');
  return OUTPUT_ONLY.test(dotted) ? 'Google sets it. Remove it.' : TAKEN.get(dotted);
}
