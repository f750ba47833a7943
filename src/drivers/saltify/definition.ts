import type { Dialect } from '../../config/dialect.ts';
import type { DriverDefinition } from '../driver.ts';
import { DriverError } from '../errors.ts';

export const LOCATION = 'existing';

/** salt-cloud did these through a running master, to which cloudctl has no connection. */
const KEYS_WITHOUT_EFFECT = [
  'wake_on_lan_mac',
  'wol_sender_node',
  'wol_boot_wait',
  'remove_config_on_destroy',
  'shutdown_on_destroy',
];
const NAME = /^\w[\w.:-]{0,254}$/;

const dialect: Dialect<null, null> = {
  driver: 'saltify',
  providerKeys: [],
  machineKeys: KEYS_WITHOUT_EFFECT,
  alwaysLogsIn: true,

  readProvider: () => ({ account: 'saltify', connection: null }),

  readDestroyOptions: () => ({}),

  readMachine(reader, { name }) {
    for (const key of KEYS_WITHOUT_EFFECT.filter((one) => reader.raw(one))) {
      reader.warn(key, 'Key has no effect', `"${key}" needs a Salt master's help, and is ignored.`);
    }
    if (!NAME.test(name)) {
      const detail = `"${name}" may hold only letters, digits, dots, colons, dashes and underscores.`;
      reader.error('name', 'Invalid machine name', detail);
      return undefined;
    }
    return { locations: [LOCATION], addresses: [], onDestroy: {}, settings: null };
  },
};

export const saltify: DriverDefinition<null, null> = {
  dialect,
  hasNoCloud: true,
  async open(_provider, { records }) {
    if (!records)
      throw new DriverError('invalid', 'The hosts of saltify are known only to the store.');
    const { SaltifyDriver } = await import('./driver.ts');
    return new SaltifyDriver(records);
  },
};
