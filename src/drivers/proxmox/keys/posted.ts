import type { PostedRules } from '../../../config/model/dialect.ts';
import type { ProxmoxConnection } from '../settings.ts';

/**
 * Spelled out, so that a new key is refused until somebody has thought about it. Left out are keys
 * that run code on a node or open its files and devices, that name a source, volume, pool or id, that
 * choose a network, and that steer the daemon's own SSH connections, as every address does.
 */
const KEYS = `
  location host fallback_locations description tags resize onboot
  cores sockets vcpus cpulimit cpuunits memory balloon swap
  ciuser cipassword ciupgrade sshkeys pubkey searchdomain
`;

export const postedRules: PostedRules<ProxmoxConnection> = {
  keys: KEYS.trim().split(/\s+/),
  // No value of these keys leads out of the guest.
  check: () => [],
};
