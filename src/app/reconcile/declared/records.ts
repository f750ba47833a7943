/** Keeps the store's knowledge of declared maps in step with what the processes have seen. */
import { isDeepStrictEqual } from 'node:util';
import { DAY_MS } from '../../../base/time.ts';
import { ageOf } from '../../../base/clock.ts';
import { awaitLease } from '../../../store/await-lease.ts';
import type { Backend, RecordWrite, Store } from '../../../store/backend.ts';
import { claims, declaredRecords, type DeclaredRecord } from '../../../store/records/declared.ts';
import { loadRecord, mapLease, mapRecords, switches } from '../records.ts';
import { cancelRuns, runsUnderWay } from '../wanted.ts';

/** No front end may be left to withdraw a map, so one that nobody keeps is forgotten after this long. */
const LONGEST_UNATTENDED_MS = 30 * DAY_MS;

/** Lists the maps that stand declared, by name. */
export async function listDeclared(store: Store): Promise<[string, DeclaredRecord][]> {
  const all = [...(await declaredRecords.all(store))];
  return all.filter(([, record]) => !record.isWithdrawn).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** Any process may change a declaration, so this commits only while the record is still `seen`. */
async function commitIfStill(
  { store, leases }: Backend,
  name: string,
  seen: DeclaredRecord | undefined,
  writes: () => Promise<RecordWrite[]>,
): Promise<boolean> {
  const lease = await awaitLease(leases, `declare/${name}`);
  try {
    if (!isDeepStrictEqual(await declaredRecords.get(store, name), seen)) return false;
    await store.commit({ guards: [lease], writes: await writes() });
    return true;
  } finally {
    await leases.release(lease);
  }
}

/** Tells whether the record has taken the place of `seen`. */
export function storeDeclared(
  backend: Backend,
  name: string,
  record: DeclaredRecord,
  seen: DeclaredRecord | undefined,
): Promise<boolean> {
  return commitIfStill(backend, name, seen, async () => [
    declaredRecords.put(name, record),
    ...((await claims.get(backend.store, record.mapId))
      ? []
      : [claims.put(record.mapId, { name })]),
  ]);
}

/** The mark makes a process that has not heard of the withdrawal give up the map's lease. */
export async function forgetDeclared(backend: Backend, name: string, seen: DeclaredRecord) {
  const { store, leases } = backend;
  const marked = { ...seen, isWithdrawn: true };
  const mark = async () => [declaredRecords.put(name, marked), claims.delete(seen.mapId)];
  if (!(await commitIfStill(backend, name, seen, mark))) return;

  const lease = await leases.acquire(mapLease(name));
  try {
    await cancelRuns(store, runsUnderWay((await loadRecord(store, name)).repairs));
    if (!lease) return;
    await commitIfStill(backend, name, marked, async () => [
      declaredRecords.delete(name),
      claims.delete(seen.mapId),
      mapRecords.delete(name),
      // Whoever declares a map must not be able to end an operator's pause by declaring it again.
      ...((await switches.get(store, name))?.isPaused ? [] : [switches.delete(name)]),
    ]);
  } finally {
    if (lease) await leases.release(lease);
  }
}

/** Forgets the maps whose withdrawal was cut short, and those that have long been unattended. */
export async function sweepDeclared(backend: Backend): Promise<void> {
  const { store, leases } = backend;
  for (const [name, record] of await declaredRecords.all(store)) {
    const [isKept] = await leases.held([mapLease(name)]);
    if (isKept) continue;
    const { checkedAt = 0 } = await loadRecord(store, name);
    const isForsaken = ageOf(Math.max(checkedAt, record.declaredAt)) > LONGEST_UNATTENDED_MS;
    if (record.isWithdrawn || isForsaken) await forgetDeclared(backend, name, record);
  }
}
