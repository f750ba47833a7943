import type { Ec2Settings } from '../settings.ts';
import type { KeyReader } from './reader.ts';
import { readTags } from './tags.ts';

export const COMPUTE_KEYS = [
  'size',
  'image',
  'image_owners',
  'keyname',
  'iam_profile',
  'tenancy',
  'placementgroup',
  'ebs_optimized',
  'termination_protection',
  'spot_config',
  'metadata_options',
];

const SIZE = {
  pattern: /^[a-z][a-z\d-]*\.[a-z\d-]+$/,
  advice: 'an instance type, such as t3.micro',
};
const OWNER = {
  pattern: /^(?:self|amazon|aws-marketplace|\d{12})$/,
  advice: "self, amazon, aws-marketplace, or an account's twelve digits",
};
/** AWS gives the alias `amazon` to its own images and to those of the providers that it has verified. */
const TRUSTED_OWNERS = ['self', 'amazon'];

export function readCompute(keys: KeyReader) {
  const size = keys.required('size', 't3.micro');
  if (size !== undefined) keys.checkName('size', 'size', size, SIZE);
  const image = keys.required('image', 'ami-0abcdef1234567890');
  if (image === '') keys.missing('image', 'ami-0abcdef1234567890');
  const tenancy = keys.choice('tenancy', ['default', 'dedicated', 'host']);
  const spot = readSpot(keys);
  if (spot && tenancy === 'host') {
    keys.conflict('tenancy', 'A Dedicated Host runs no spot machine. Remove "spot_config".');
  }
  return {
    size: size ?? '',
    image: image ?? '',
    imageOwners: readImageOwners(keys),
    keyName: keys.textUnlessOff('keyname'),
    iamProfile: keys.textUnlessOff('iam_profile'),
    tenancy,
    placementGroup: keys.textUnlessOff('placementgroup'),
    ebsOptimized: keys.boolean('ebs_optimized'),
    terminationProtection: readProtection(keys, spot !== undefined),
    spot,
    metadata: readMetadataOptions(keys),
  } satisfies Partial<Ec2Settings>;
}

function readImageOwners(keys: KeyReader): string[] {
  const key = 'image_owners';
  const isOne = typeof keys.source.raw(key) === 'number';
  const owners = isOne ? keys.oneOrMore(key) : keys.names(key);
  // To EC2, a search without owners is one among everybody's images.
  if (owners?.length === 0) keys.invalid(key, `"${key}" needs at least one owner.`);
  for (const owner of owners ?? []) keys.checkName(key, 'image owner', owner, OWNER);
  return owners ?? TRUSTED_OWNERS;
}

function readProtection(keys: KeyReader, isSpot: boolean): boolean | undefined {
  const key = 'termination_protection';
  const isProtected = keys.boolean(key);
  if (isSpot && isProtected) {
    keys.conflict(key, `EC2 cannot protect a spot machine. Remove "${key}" or "spot_config".`);
  }
  return isSpot ? undefined : isProtected;
}

function readSpot(keys: KeyReader): Ec2Settings['spot'] {
  const spot = keys.isOff('spot_config') ? undefined : keys.section('spot_config');
  if (!spot) return undefined;
  spot.allowOnly(['spot_price', 'type', 'tag'], '"spot_config"');
  const maxPrice = spot.text('spot_price');
  if (maxPrice !== undefined && !(/^\d*\.?\d+$/.test(maxPrice) && Number(maxPrice) > 0.001)) {
    spot.invalid(
      'spot_price',
      '"spot_price" must be a price in dollars an hour above 0.001. Without it, the limit is the on-demand price.',
    );
  }
  const isPersistent = spot.choice('type', ['one-time', 'persistent']) === 'persistent';
  return { maxPrice, isPersistent, tags: readTags(spot, 'tag') };
}

function readMetadataOptions(keys: KeyReader): Ec2Settings['metadata'] {
  const options = keys.section('metadata_options');
  if (!options) return {};
  options.allowOnly(['imdsv2', 'hop_limit'], '"metadata_options"');
  return {
    tokens: options.choice('imdsv2', ['required', 'optional']),
    hopLimit: options.integerWithin('hop_limit', 1, 64),
  };
}
