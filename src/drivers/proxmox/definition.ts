import type { DriverDefinition } from '../contract/driver.ts';
import { proxmoxDialect } from './dialect.ts';
import type { ProxmoxConnection, ProxmoxSettings } from './settings.ts';

export const proxmox: DriverDefinition<ProxmoxConnection, ProxmoxSettings> = {
  dialect: proxmoxDialect,

  async open(provider, host) {
    const { openProxmoxDriver } = await import('./open.ts');
    return openProxmoxDriver(provider, host);
  },

  offering: async () => (await import('./functions/offering.ts')).offering,
};
