import type { DeviceMapping, EbsSettings, Ec2Settings, VolumeSettings } from '../settings.ts';
import { DEVICE_NAME, slotOf } from '../volumes/wanted.ts';
import { requireOneZone } from './placement.ts';
import type { KeyReader } from './reader.ts';
import { readTags } from './tags.ts';

const MAPPINGS = 'block_device_mappings';
export const DELETE_ROOT = 'del_root_vol_on_destroy';
export const DELETE_ALL = 'del_all_vols_on_destroy';
export const STORAGE_KEYS = [MAPPINGS, 'volumes', DELETE_ROOT, DELETE_ALL];

/** `block_device_mappings` has the API's spelling of these fields, and `volumes` has Salt's. */
export const EBS_FIELDS = {
  sizeGb: ['VolumeSize', 'size'],
  type: ['VolumeType', 'type'],
  iops: ['Iops', 'iops'],
  throughput: ['Throughput', 'throughput'],
  encrypted: ['Encrypted', 'encrypted'],
  kmsKeyId: ['KmsKeyId', 'kmskeyid'],
  snapshotId: ['SnapshotId', 'snapshot'],
} as const;
type EbsField = keyof typeof EBS_FIELDS;
/** Gives the record and the key that hold a field. */
type Locate = (field: EbsField) => [keys: KeyReader, key: string];

const API_FIELDS = [...Object.values(EBS_FIELDS).map(([api]) => api), 'DeleteOnTermination'];
const FLAT_FIELDS = API_FIELDS.map((field) => `Ebs.${field}`);
const MAPPING_FIELDS = ['DeviceName', 'VirtualName', 'NoDevice', 'tag', 'Ebs', ...FLAT_FIELDS];
const NEW_VOLUME_FIELDS = Object.values(EBS_FIELDS).map(([, salt]) => salt);
const VOLUME_FIELDS = ['device', 'volume_id', 'tags', ...NEW_VOLUME_FIELDS];

export const VOLUME_TYPES = ['gp3', 'gp2', 'io2', 'io1', 'st1', 'sc1', 'standard'] as const;
export const LARGEST_VOLUME_GB = 65_536;
const DEVICE = { pattern: DEVICE_NAME, advice: 'a name such as /dev/sdf' };

type Storage = Pick<Ec2Settings, 'deviceMappings' | 'volumes' | 'deleteRootVolume'>;

export function readStorage(keys: KeyReader, placements: Ec2Settings['placements']): Storage {
  const deleteOnTermination = keys.boolean(DELETE_ALL);
  const deviceMappings = keys
    .sections(MAPPINGS, 'Start each with "- DeviceName: /dev/sdf".')
    .map(readMapping);
  const volumes = keys
    .sections('volumes', 'Write each as {device: /dev/sdf, size: 10}.')
    .map((entry) => readVolume(entry, deleteOnTermination));

  checkDistinct(keys, MAPPINGS, deviceMappings);
  checkDistinct(keys, 'volumes', volumes, deviceMappings);
  const existing = volumes.flatMap(({ volumeId }) => volumeId ?? []);
  if (existing[0]) requireOneZone(keys, placements, `The volume ${existing[0]}`);
  if (new Set(existing).size < existing.length) {
    keys.conflict('volumes', 'Two entries of "volumes" have one "volume_id". Remove one.');
  }

  const deleteRootVolume = keys.boolean(DELETE_ROOT);
  if (deleteRootVolume === false) {
    const remedy =
      'The root volume now outlives its machine. Remove the key to leave it to the image.';
    keys.warnNowHonoured(DELETE_ROOT, `"${DELETE_ROOT}: False"`, remedy);
  }
  return { deviceMappings, volumes, deleteRootVolume };
}

function checkDistinct(
  keys: KeyReader,
  key: string,
  entries: { device: string }[],
  earlier: { device: string }[] = [],
): void {
  const taken = new Set(earlier.map(({ device }) => slotOf(device)));
  for (const entry of entries.filter(({ device }) => device)) {
    if (taken.has(slotOf(entry.device))) {
      keys.conflict(key, `The device ${entry.device} is used twice. Give each volume its own.`);
    }
    taken.add(slotOf(entry.device));
  }
}

function readDevice(keys: KeyReader, key: string): string {
  const device = keys.required(key, '/dev/sdf');
  return device !== undefined && keys.checkName(key, 'device', device, DEVICE) ? device : '';
}

function readMapping(keys: KeyReader): DeviceMapping {
  keys.allowOnly(MAPPING_FIELDS, 'a block device mapping');
  const nested = keys.section('Ebs');
  nested?.allowOnly(API_FIELDS, '"Ebs"');
  const at = (field: string): [KeyReader, string] =>
    nested && !keys.has(`Ebs.${field}`) ? [nested, field] : [keys, `Ebs.${field}`];
  const [owner, deleteKey] = at('DeleteOnTermination');
  const ebs = withoutAbsent({
    ...readEbs((field) => at(EBS_FIELDS[field][0])),
    deleteOnTermination: owner.boolean(deleteKey),
  });

  const device = readDevice(keys, 'DeviceName');
  const virtualName = keys.text('VirtualName');
  const tags = readTags(keys, 'tag');
  const isSuppressed =
    (keys.source.raw('NoDevice') ?? keys.source.keys().includes('NoDevice')) !== false;
  const kinds = [isSuppressed, virtualName, Object.keys(ebs).length > 0].filter(Boolean);
  if (kinds.length > 1) {
    keys.conflict('DeviceName', 'A mapping has one of "Ebs", "VirtualName" and "NoDevice".');
  }
  if (!isSuppressed && !virtualName) return { device, ebs, tags };
  if (keys.has('tag')) keys.warnNoEffect('tag', 'Only an EBS volume has tags. Remove "tag".');
  return { device, virtualName, tags: {} };
}

function readVolume(keys: KeyReader, deleteOnTermination: boolean | undefined): VolumeSettings {
  keys.allowOnly(VOLUME_FIELDS, 'a volume');
  const device = readDevice(keys, 'device');
  const volumeId = keys.id('volume_id', 'volume');
  if (volumeId) {
    for (const key of [...NEW_VOLUME_FIELDS, 'tags'].filter((one) => keys.has(one))) {
      keys.warnNoEffect(key, `${volumeId} exists already, and keeps what it has. Remove "${key}".`);
    }
    return { device, volumeId, ebs: {}, tags: {} };
  }

  const ebs = readEbs((field) => [keys, EBS_FIELDS[field][1]]);
  if (!['volume_id', 'snapshot', 'size'].some((key) => keys.source.raw(key))) {
    keys.error('size', 'Missing key', 'A volume needs "size", "snapshot" or "volume_id".');
  }
  if (ebs.type?.startsWith('io') && !keys.has('iops')) keys.missing('iops', '3000');
  for (const key of ebs.snapshotId ? ['size', 'encrypted', 'kmskeyid'] : []) {
    if (!keys.has(key)) continue;
    keys.warnNowHonoured(key, `"${key}" beside "snapshot"`, 'Remove it to follow the snapshot.');
  }
  const tags = readTags(keys, 'tags');
  return { device, ebs: withoutAbsent({ ...ebs, deleteOnTermination }), tags };
}

function readEbs(locate: Locate): EbsSettings {
  const read = <Value>(field: EbsField, get: (keys: KeyReader, key: string) => Value) =>
    get(...locate(field));
  const type = read('type', (keys, key) => keys.choice(key, VOLUME_TYPES));
  /** An absent type may be the image's, which the files do not show. */
  const readRate = (field: EbsField, types: string[]) =>
    read(field, (keys, key) => {
      const rate = keys.positiveInteger(key);
      const actual = type ?? (key === EBS_FIELDS[field][1] ? 'gp2' : undefined);
      if (rate === undefined || actual === undefined || types.includes(actual)) return rate;
      keys.warnNoEffect(
        key,
        `A ${actual} volume has no "${key}" of its own. Use gp3, or remove it.`,
      );
      return undefined;
    });

  const kmsKeyId = read('kmsKeyId', (keys, key) => keys.text(key));
  const encrypted = read('encrypted', (keys, key) => {
    const isOn = keys.boolean(key);
    if (isOn === false && kmsKeyId) keys.conflict(key, `With a KMS key, "${key}" must be True.`);
    return kmsKeyId ? true : isOn;
  });
  return {
    sizeGb: read('sizeGb', (keys, key) => keys.integerWithin(key, 1, LARGEST_VOLUME_GB)),
    type,
    iops: readRate('iops', ['gp3', 'io1', 'io2']),
    throughput: readRate('throughput', ['gp3']),
    encrypted,
    kmsKeyId,
    snapshotId: read('snapshotId', (keys, key) => keys.id(key, 'snapshot')),
  };
}

const withoutAbsent = (ebs: EbsSettings): EbsSettings =>
  Object.fromEntries(Object.entries(ebs).filter(([, value]) => value !== undefined));
