/** Forgets who had a name once nothing is left that the record could give them. */
import { isDeepStrictEqual } from 'node:util';
import { RefusedError } from '../../base/refused.ts';
import { machineKey } from '../../plan/plan.ts';
import { keysByOwner } from '../../ssh/pki-dir.ts';
import { awaitLease } from '../../store/await-lease.ts';
import type { Backend, Store } from '../../store/backend.ts';
import { machineRecords } from '../../store/records/ledger.ts';
import { NAMES_LEASE, nameOwners, type NameOwner } from '../../store/records/owners.ts';
import { runSummaries } from '../../store/records/runs.ts';
import { accessOf, distinctAccounts, listAccount, type Clouds } from '../cloud/clouds.ts';
import { namesWithRemains } from './ownership.ts';

type Owners = [key: string, owner: NameOwner][];

/** An account that cannot be listed whole keeps all of its records. The clouds have no scope. */
export async function trimNameOwners(backend: Backend, clouds: Clouds): Promise<void> {
  const idle = await findIdle(backend.store, clouds);
  for (const access of distinctAccounts(clouds.configuration.providers).map(accessOf)) {
    const prefix = machineKey({ ...access, name: '' });
    const own = idle.filter(([key]) => key.startsWith(prefix));
    if (own.length === 0) continue;

    const { machines, problem } = await listAccount(clouds, access, {
      needsAddresses: () => false,
    });
    const left = await namesWithRemains(clouds, { ...access, name: '' }).catch(unlessUnlisted);
    if (problem || !left) continue;
    const kept = await (await clouds.driverFor(access)).wayBack?.listKept();
    for (const { name } of machines) left.add(name);
    for (const { machine } of kept ?? []) left.add(machine);
    await forget(
      backend,
      own.filter(([key]) => !left.has(key.slice(prefix.length))),
    );
  }
}

/** Finds the names whose last run has left the history, and of which neither the store nor a minion key tells. */
async function findIdle(store: Store, { pkiDir }: Clouds): Promise<Owners> {
  const owners = await nameOwners.all(store);
  const runs = new Set(await runSummaries.keys(store));
  const known = new Set(await machineRecords.keys(store));
  const idle = [...owners].filter(([key, { run }]) => !runs.has(run) && !known.has(key));
  const minionKeys = idle.length > 0 && pkiDir ? await keysByOwner(pkiDir) : undefined;
  return idle.filter(([key]) => !minionKeys?.has(key));
}

/** A name that a run has taken in the meantime stays. */
async function forget({ store, leases }: Backend, spent: Owners): Promise<void> {
  if (spent.length === 0) return;
  const lease = await awaitLease(leases, NAMES_LEASE);
  try {
    const now = await nameOwners.getMany(
      store,
      spent.map(([key]) => key),
    );
    const unchanged = spent.filter(([, owner], index) => isDeepStrictEqual(owner, now[index]));
    await store.commit({
      guards: [lease],
      writes: unchanged.map(([key]) => nameOwners.delete(key)),
    });
  } finally {
    await leases.release(lease);
  }
}

function unlessUnlisted(error: unknown): undefined {
  if (!(error instanceof RefusedError)) throw error;
  return undefined;
}
