import type { Offering } from '../../contract/functions.ts';
import type { ProxmoxDriver } from '../driver.ts';
import { CATALOGUES } from './catalogue.ts';
import { reconfigure, shutdown } from './actions.ts';

export const offering: Offering<ProxmoxDriver> = {
  functions: {},
  actions: { reconfigure, shutdown },
  omitted: {
    clone:
      'Outside a run, nothing would keep it from making a twin. Use -p with a profile that clones.',
    get_resources_nodes: 'Use avail_locations.',
    get_resources_vms: 'Use list_nodes_full.',
  },
  catalogue: (kind, { api }, warn) => CATALOGUES[kind](api, warn),
};
