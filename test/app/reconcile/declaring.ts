import { DeclaredMaps } from '../../../src/app/reconcile/declared/declarations.ts';
import { reconcileMaps } from '../../../src/app/reconcile/reconciler.ts';
import { selectPosted } from '../../../src/config/maps/posted.ts';
import { restoreDefinitions } from '../../../src/config/providers/snapshot.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { readSpec } from '../../../src/server/kubernetes/spec.ts';

/** Stands for what a front end watches. It has the latest declaration of each name. */
export class Source {
  maps = new Map();
  isAway = false;

  /** Gives the next generation of `GROUP/NAME`, which no process has heard of yet. */
  put(name, machines, { settings: written = { interval: 10 }, ...more } = {}) {
    const { settings, errors } = readSpec(name, { map: {}, ...written });
    const { uid = crypto.randomUUID(), generation = 0 } = this.maps.get(name) ?? {};
    const declaration = {
      name,
      group: name.split('/')[0],
      mapId: name.replace('/', '_'),
      profiles: ['node'],
      caller: `resource:${name}`,
      uid,
      generation: generation + 1,
      map: { node: machines },
      settings,
      errors,
      isSuspended: false,
      isTornDown: false,
      confirm: async () => {
        if (this.isAway) throw new Error('The source is away.');
        return this.maps.get(name) === declaration;
      },
      ...more,
    };
    this.maps.set(name, declaration);
    return declaration;
  }
}

/** Reconciles as a daemon does, but reads posted maps in this process. */
export function startReconciling(engine, faults) {
  const reads = [];
  const reader = {
    async readMap(configuration, map, options) {
      reads.push(options.mapId);
      return selectPosted(restoreDefinitions(configuration.snapshot(), dialects), {
        ...options,
        map,
      });
    },
  };
  const maps = new DeclaredMaps({ engine }, reader);
  const stopping = new AbortController();
  const passes = [];
  const keeping = reconcileMaps({ engine }, maps, stopping.signal, (name) => ({
    runToEnd: (run) => engine.runToEnd(run),
    onPass: () => passes.push(name),
    onError: () => {},
    onFault: (fault) => faults.push(fault),
  }));
  const stop = () => {
    stopping.abort();
    return keeping;
  };
  return { maps, reads, passes, stop };
}
