import { createMemoryStore } from '../../../src/emulator/core/store.ts';
import { createMemoryWorld } from '../../support/memory-backend.ts';

/** The emulator's store and the engine's, empty or as an earlier pair was when `save` was called. */
export function openStores(saved = { ofCloud: new Map(), ofEngine: new Map() }) {
  const cloudStore = createMemoryStore();
  const cloudTables = new Map();
  function table(name) {
    const opened = cloudStore.table(name);
    for (const [key, value] of saved.ofCloud.get(name) ?? []) opened.put(key, value);
    cloudTables.set(name, opened);
    return opened;
  }

  const engineTables = mapValues(saved.ofEngine, (records) => new Map(records));
  return {
    ofCloud: { ...cloudStore, table },
    ofEngine: createMemoryWorld(engineTables),
    save: () => ({
      ofCloud: mapValues(cloudTables, (one) => [...one.scan()]),
      ofEngine: engineTables,
    }),
  };
}

const mapValues = (map, change) => new Map([...map].map(([key, value]) => [key, change(value)]));
