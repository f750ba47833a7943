import type { Dialect } from '../../config/model/dialect.ts';
import type { DestroyOptions } from '../../config/model/spec.ts';
import { COMPUTE_KEYS, readCompute } from './keys/compute.ts';
import { NETWORK_KEYS, readNetwork } from './keys/network.ts';
import { isRegion, PLACEMENT_KEYS, readRegion } from './keys/placement.ts';
import { postedRules } from './keys/posted.ts';
import { PROVIDER_KEYS, readProvider } from './keys/provider.ts';
import { checkReach } from './keys/reach.ts';
import { KeyReader } from './keys/reader.ts';
import { readStorage, STORAGE_KEYS } from './keys/storage.ts';
import { MACHINE_NAME, readMachineTags } from './keys/tags.ts';
import { REFUSED_KEYS, refuseUnsupported, UNSUPPORTED_KEYS } from './keys/unsupported.ts';
import { readUserData, templateIn, textsOf, USER_DATA_KEYS } from './keys/user-data.ts';
import { migration } from './migration.ts';
import type { Ec2Connection, Ec2Settings } from './settings.ts';

/** In the main file, `id` and `reactor` are Salt's own, and a refused key is there for another cloud. */
const NOT_FROM_MAIN = new Set([
  ...PROVIDER_KEYS.filter(
    (key) => !['location', 'owner', 'api_endpoint', 'read_lag'].includes(key),
  ),
  ...REFUSED_KEYS.filter((key) => key !== 'ssm_document'),
  'reactor',
]);

const MAY_BE_OFF = ['keyname', 'iam_profile', 'placementgroup', 'spot_config', 'userdata'];

export const ec2Dialect: Dialect<Ec2Connection, Ec2Settings> = {
  driver: 'ec2',
  providerKeys: PROVIDER_KEYS,
  machineKeys: [
    ...PLACEMENT_KEYS,
    ...COMPUTE_KEYS,
    ...NETWORK_KEYS,
    ...STORAGE_KEYS,
    ...USER_DATA_KEYS,
    ...UNSUPPORTED_KEYS,
    'tag',
    'delete_address',
    'private_key',
    'reactor',
  ],
  mainFile: {
    supplies: (key, value) =>
      key === 'location' ? value === undefined || isRegion(value) : !NOT_FROM_MAIN.has(key),
    wins: ['location'],
  },
  wasSkipped: true,
  textsOf: (reader, settings) => textsOf(new KeyReader(reader), settings),
  templateIn: (reader) => templateIn(new KeyReader(reader)),
  keyFileKey: 'private_key',
  fallbackUsernames: ['ec2-user', 'centos', 'ubuntu', 'admin', 'bitnami', 'root'],
  secretsOf: ({ userData }) => (userData ? [userData] : []),
  pathsInCloud: ([key, ...rest]) =>
    key === 'tag' ? ['labels', 'tagSet'].map((field) => [field, ...rest]) : [],
  referenceKeys: ['userdata', 'userdata_file', 'tag'],
  posted: postedRules,
  migration,
  checkReach,

  readProvider: (reader) => readProvider(new KeyReader(reader)),

  readDestroyOptions: (reader) => readDestroyOptions(new KeyReader(reader)),

  readMachine(reader, { name, connection, render }) {
    const keys = new KeyReader(reader);
    keys.checkName('name', 'machine name', name, MACHINE_NAME);
    refuseUnsupported(keys);
    if (keys.text('private_key')?.includes('-----BEGIN ')) {
      const detail = '"private_key" holds a key itself. Save the key to a file, and give its path.';
      keys.invalid('private_key', detail);
    }
    const region = readRegion(keys) ?? connection.region;
    const network = readNetwork(keys, { name, region });
    const { placements } = network.settings;
    const switchedOff = MAY_BE_OFF.filter((key) => keys.isOff(key));
    const settings: Ec2Settings = {
      region,
      ...readCompute(keys),
      ...network.settings,
      ...readStorage(keys, placements),
      ...readUserData(keys, render),
      tags: readMachineTags(keys, name),
      ...(switchedOff.length > 0 && { switchedOff }),
      ...(keys.boolean('reactor') && { hasReactorEvents: true }),
    };
    const onDestroy = readDestroyOptions(keys);
    if (keys.failed) return undefined;

    const volumes = settings.volumes.flatMap(({ volumeId }) => volumeId ?? []);
    return {
      locations: placements.map(({ location }) => location),
      addresses: network.addresses,
      claims: [...network.claims, ...volumes.map((id) => `The volume ${id}`)],
      onDestroy,
      settings,
    };
  },
};

function readDestroyOptions(keys: KeyReader): DestroyOptions {
  const releaseAddresses = keys.boolean('delete_address');
  return releaseAddresses === undefined ? {} : { releaseAddresses };
}
