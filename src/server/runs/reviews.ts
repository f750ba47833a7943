import type { Store } from '../../backends/backend.ts';
import { hexDigestOf } from '../../engine/digest.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { describePart } from '../../plan/part-words.ts';
import { machineKey, type Action, type Plan } from '../../plan/plan.ts';
import { someOf } from '../../plan/wording.ts';
import { Problem } from '../problem.ts';
import { ExpiringTable } from './expiring.ts';

const KEPT_MS = 60 * 60 * 1000;

/** The changes of recent dry runs, by digest. They let a plan that has only shrunk go ahead. */
export const reviews = new ExpiringTable<string[]>('reviews', KEPT_MS);

/** Resolves to the plan's digest. */
export async function recordReview(store: Store, plan: Plan): Promise<string> {
  const changes = [...changesOf(plan).keys()];
  const digest = digestOf(changes);
  await store.commit({ writes: [reviews.put(digest, changes)] });
  return digest;
}

export async function checkReviewed(store: Store, plan: Plan, digest: string): Promise<void> {
  const changes = changesOf(plan);
  if (digestOf([...changes.keys()]) === digest) return;
  const reviewed = await reviews.get(store, digest);
  if (!reviewed) {
    throw new Problem(409, 'The plan is not the one that "plan_digest" names. Review it again.');
  }

  for (const change of reviewed) changes.delete(change);
  if (changes.size === 0) return;
  const news = [...new Set(changes.values())];
  throw new Problem(409, `The plan would now also ${someOf(news)}. Review it again.`);
}

/** Each change in a few words, by its hash. */
function changesOf({ actions, playbooks = [] }: Plan): Map<string, string> {
  const changes = new Map<string, string>();
  for (const action of actions) {
    const { kind, target } = action;
    for (const particulars of particularsOf(action)) {
      changes.set(hash([kind, machineKey(target), particulars]), `${kind} ${target.name}`);
    }
    for (const part of action.stakes?.loses ?? []) {
      if (part.kind === 'machine' && part.id !== null) continue;
      const loss = hash(['lose', machineKey(target), part.kind, part.id]);
      changes.set(loss, `lose the ${describePart(part)}`);
    }
    for (const part of kind === 'create' ? (action.stakes?.keeps ?? []) : []) {
      const reuse = hash(['reuse', machineKey(target), part.kind, part.id]);
      changes.set(reuse, `give ${target.name} the ${describePart(part)}`);
    }
  }
  for (const { name, file } of playbooks) {
    changes.set(hash(['playbook', name, file]), `run the playbook ${name}`);
  }
  return changes;
}

/**
 * One list for each change that the action makes. A machine that was made again under the same name
 * is not the one that was reviewed.
 */
function particularsOf(action: Action): unknown[][] {
  const machine = 'found' in action && action.found && incarnationOf(action.found);
  const drift = (action.drift ?? []).map(({ field, wanted, remedy }) => ({
    field,
    wanted,
    remedy,
  }));
  switch (action.kind) {
    case 'create':
      return [[action.spec.profile, action.spec.locations]];
    case 'destroy': {
      const { releaseAddresses = false, deleteBootDisk = false } = action.options;
      return [[machine, releaseAddresses, deleteBootDisk]];
    }
    case 'update':
      return drift.filter(({ remedy }) => remedy !== 'replace').map((change) => [machine, change]);
    case 'replace': {
      const { profile, locations } = action.spec;
      const changes = [[profile, locations], ...drift, ...(action.notes ?? [])];
      return changes.map((change) => [machine, change]);
    }
    case 'adopt':
      return [[machine, action.found.mapId, action.spec.mapId]];
    case 'start':
      return [[machine]];
    default:
      return [];
  }
}

const digestOf = (changes: string[]): string => hash(changes.toSorted());

const hash = (value: unknown): string => hexDigestOf(value, 32);
