/** Asks the probes that a pass needs, in a bounded time. */
import { Census, type Engine } from '../../engine/index.ts';
import { machineKey } from '../../plan/plan.ts';
import { machineRecords } from '../../store/records/ledger.ts';
import type { OwnMachine } from './triage.ts';

const PROBES_AT_ONCE = 32;
/** A pass begins no probe after this long, and the next pass goes on from there. */
const LONGEST_ROUND_MS = 30_000;

export interface Round {
  /** This maps the key of each machine that was asked to its answer, or to undefined if it passed. */
  answers: Map<string, string | undefined>;
  /** The time ran out before the machine with this key. */
  next?: string;
}

/** Begins with the machine `first`. Rejects with the reason of `signal`. */
export async function probeRound(
  engine: Engine,
  machines: OwnMachine[],
  { first, signal }: { first?: string; signal: AbortSignal },
): Promise<Round> {
  const answers: Round['answers'] = new Map();
  if (machines.length === 0) return { answers };
  const { store } = engine.backend;
  const roster = { members: [], ignored: [] };
  const census = new Census({ store, clouds: engine.openClouds(), roster, signal });

  const start = Math.max(
    0,
    machines.findIndex(({ target }) => machineKey(target) === first),
  );
  const queue = [...machines.slice(start), ...machines.slice(0, start)];
  const keys = queue.map(({ target }) => machineKey(target));
  const records = await machineRecords.getMany(store, keys);
  const endsAt = performance.now() + LONGEST_ROUND_MS;
  let begun = 0;

  async function work(): Promise<void> {
    for (let one = queue[begun]; one && performance.now() < endsAt; one = queue[begun]) {
      const finding = await census.probe(one, one.found, records[begun++]);
      if (finding?.kind !== 'unknown') answers.set(machineKey(one.target), finding?.detail);
    }
  }
  await Promise.all(Array.from({ length: PROBES_AT_ONCE }, work));
  return { answers, next: keys[begun] };
}
