import { expect } from 'vitest';
import { describeMaps } from '../../../src/app/reconcile/control.ts';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { createProxmoxCluster } from '../../../src/emulator/proxmox/cluster.ts';
import { startProcess } from '../../simulation/process.ts';
import { proxmox } from '../../simulation/proxmox/platform.ts';
import { Source, startReconciling } from './declaring.ts';
import { withMap } from './support.ts';

export const WEB = 'shop/web';
export const PRUNING = { settings: { interval: 10, prune: true, maxDestroy: 2 } };
export const TEARDOWN = { isTornDown: true };
export const ON_PROXMOX = {
  platform: proxmox,
  files: proxmox.files,
  createCloud: () => createProxmoxCluster({ timings: { requestMs: 20, createMs: 1000 } }),
};
const TABLES = ['declared', 'declared-claims', 'reconciled', 'reconcile-switches'];

/** `site.declare` changes the source, and tells the first replica. */
export const withSource = (story, platform) =>
  withMap(
    [],
    undefined,
    async (site) => {
      const { world, backend } = site;
      const { directory } = world.configuration;
      site.write({ cloud: 'enable_hard_maps: true' });
      world.configuration = loadConfiguration({ directory, env: {}, cwd: directory, dialects });
      const [source, faults] = [new Source(), []];
      /** With a store of its own, it stands for another cluster, or for one that has lost its store. */
      function startReplica(store = world.store) {
        const process = startProcess({ ...world, store });
        return { ...process, ...startReconciling(process.engine, faults) };
      }
      const first = startReplica();
      await story({
        ...site,
        source,
        first,
        startReplica,
        declare: (...args) => first.maps.declare(source.put(...args)),
        withdraw: (name) => source.maps.delete(name) && first.maps.withdraw(name),
        statusOf: (name = WEB) => first.maps.statusOf(name),
        shown: (scope) => describeMaps(backend, world.configuration, scope),
        stored: async () =>
          (await Promise.all(TABLES.map((one) => backend.store.keys(one)))).flat(),
        names: () => site.instances().sort(),
      });
      expect(faults).toEqual([]);
    },
    platform,
  );
