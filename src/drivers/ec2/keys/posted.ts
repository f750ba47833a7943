import type { PostedRules, SettingsReader } from '../../../config/model/dialect.ts';
import type { Ec2Connection } from '../settings.ts';

type Excess = ReturnType<PostedRules<Ec2Connection>['check']>[number];
type Check = (posted: SettingsReader, profile: SettingsReader) => Excess[];

/**
 * Spelled out, so that a new key is refused until somebody has thought about it. An image, user data
 * and a key pair each give root, and so the profile's role. A region, a subnet, a group, an existing
 * interface or an address reaches whatever else the account has there.
 */
const KEYS = `
  size availability_zone fallback_locations ebs_optimized spot_config termination_protection
  volumes del_root_vol_on_destroy del_all_vols_on_destroy external_ip tag
`;

/** A snapshot or a volume's id reaches any disk of the account, and a KMS key is a right of its own. */
const VOLUME_FIELDS = ['device', 'size', 'type', 'iops', 'throughput', 'encrypted'];

const fieldsOf = (value: unknown): string[] =>
  Object.keys(typeof value === 'object' ? (value ?? {}) : {});

const checkFallbacks: Check = (posted) => {
  const key = 'fallback_locations';
  const items = posted.isLiteral(key) ? posted.list(key) : [posted.raw(key)].flat();
  if (items?.every((item) => fieldsOf(item).length === 0)) return [];
  return [{ key, detail: `A request may list zones in "${key}", and no subnet.` }];
};

const checkVolumes: Check = (posted, profile) => {
  const key = 'volumes';
  const refuse = (detail: string) => ({ key, detail });
  const sectionsOf = (reader: SettingsReader) => reader.sections(key, '');
  const isEncrypted = (volume: SettingsReader) =>
    volume.boolean('encrypted') || volume.raw('kmskeyid');
  const volumes = sectionsOf(posted);
  const excesses = volumes
    .flatMap((volume) => volume.keys())
    .filter((field) => !VOLUME_FIELDS.includes(field))
    .map((field) =>
      refuse(`A request may give a volume ${VOLUME_FIELDS.join(', ')}, not "${field}".`),
    );
  if (sectionsOf(profile).some(isEncrypted) && !volumes.every(isEncrypted)) {
    excesses.push(refuse('The profile encrypts its volumes, so each needs "encrypted: True".'));
  }
  return excesses;
};

const checkExternalIp: Check = (posted) => {
  const key = 'external_ip';
  const value = posted.raw(key);
  if (!value || value === 'None') return [];
  return [
    { key, detail: `A request may set "${key}" only to None. The profile decides the rest.` },
  ];
};

/** IAM policies, SSM and backup plans go by tags, so those that the profile sets stand. */
const checkTags: Check = (posted, profile) => {
  const key = 'tag';
  const value = posted.raw(key);
  if (value === undefined) return [];
  // Anything but a mapping would replace the profile's tags.
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    return [{ key, detail: '"tag" must be a mapping, which adds to that of the profile.' }];
  }
  // To IAM, the names of tags have no case.
  const own = new Set(fieldsOf(profile.mapping(key)).map((name) => name.toLowerCase()));
  return fieldsOf(value)
    .filter((name) => own.has(name.toLowerCase()))
    .map((name) => ({ key, detail: `The profile sets the tag "${name}", so a request cannot.` }));
};

/** A persistent request launches machines of its own accord, and its tags are not screened. */
const checkSpot: Check = (posted) => {
  const key = 'spot_config';
  return fieldsOf(posted.mapping(key))
    .filter((field) => field !== 'spot_price')
    .map((field) => ({ key, detail: `A request may give "${key}" a spot_price, not "${field}".` }));
};

const checkProtection: Check = (posted, profile) => {
  const key = 'termination_protection';
  const isLifted = posted.raw(key) !== undefined && !posted.boolean(key);
  if (!isLifted || !profile.boolean(key)) return [];
  return [{ key, detail: `The profile sets "${key}", and a request cannot turn it off.` }];
};

const CHECKS = [
  checkFallbacks,
  checkVolumes,
  checkExternalIp,
  checkTags,
  checkSpot,
  checkProtection,
];

export const postedRules: PostedRules<Ec2Connection> = {
  keys: KEYS.trim().split(/\s+/),
  check: (posted, { profile }) => CHECKS.flatMap((check) => check(posted, profile)),
};
