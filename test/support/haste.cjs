// A process that loads this before the store has leases of 2 s, not 6 s. See src/store/haste.ts.
globalThis.cloudctlStoreHaste = 3;
