import type { Machine } from '../drivers/contract/driver.ts';
import { incarnationOf, isAtPlace, placeAmong } from './identity.ts';
import { machineKey, type Failure, type Target } from './plan.ts';
import { NAME_TAKEN } from './blocked.ts';

export interface AccountListing {
  /** The machines are listed by name. Several under one name are twins. */
  machines: Map<string, Machine[]>;
  /** Under a scope, these names are held by what the scope does not cover. */
  strangers?: Set<string>;
  /** The marks of these strangers cannot be read, so they may be within the scope after all. */
  unread?: Set<string>;
  /** This says why a name that is missing from `machines` may exist all the same. */
  problem?: string;
  /** The listing failed, but cloudctl has never used that cloud, and the run does not need it. */
  isUntried?: boolean;
}

/** What the cloud and the store say before a plan is made. */
export interface Knowledge {
  listings: Map<string, AccountListing>;
  /**
   * Keys of machines that a listing cannot speak for: an earlier run left a write or leftovers
   * behind, or a live run wants the opposite of this one.
   */
  unsettled: Set<string>;
  /** These are the keys of machines that a request or a live run may yet create. */
  beingMade?: Set<string>;
  /** These are the keys of machines that a request or another run may yet remove. */
  mayVanish?: Set<string>;
  /**
   * This maps a machine's key to the incarnation that a run may have stopped, and has not started
   * again.
   */
  owedStarts?: Map<string, string>;
}

export type MachineLookup =
  | { found?: Machine; failure?: undefined }
  | { found?: undefined; failure: Failure };

/**
 * Finds the one machine of that name, if there is one. Gives a failure if the listings cannot tell.
 */
export function lookUpMachine(knowledge: Knowledge, target: Target, place?: string): MachineLookup {
  const listing = knowledge.listings.get(target.account);
  const named = listing?.machines.get(target.name) ?? [];
  const machines = named.filter((machine) => !place || isAtPlace(machine, place));
  const [found] = machines;

  if (machines.length > 1) return { failure: twinFailure(machines) };
  if (found?.unreachable) return { failure: unreachableFailure(found) };
  if (found) return { found };
  if (listing?.strangers?.has(target.name)) return { failure: NAME_TAKEN };
  if (listing && !listing.problem) return {};
  const problem = listing?.problem ?? `Provider "${target.provider}" was not listed.`;
  return { failure: { kind: 'unlisted', message: `Cannot tell whether it exists. ${problem}` } };
}

export const STARTED_AGAIN = 'Another run has left it stopped, so it is started again.';

/** Tells whether any step that works on the machine will start it. */
export function isLeftStopped({ owedStarts }: Knowledge, target: Target, found: Machine): boolean {
  return found.state === 'stopped' && owedStarts?.get(machineKey(target)) === incarnationOf(found);
}

export function unreachableFailure({ location, unreachable }: Machine): Failure {
  const message = `It is listed in ${location}, but its state is unknown. ${unreachable}`;
  return { kind: 'unlisted', message };
}

export function twinFailure(
  twins: Pick<Machine, 'id' | 'incarnation' | 'name' | 'location'>[],
): Failure {
  // An id that is an incarnation is never used again, so it picks the machine better than a location.
  const placeOf = (twin: (typeof twins)[number]) =>
    twin.id === twin.incarnation ? twin.id : placeAmong(twin, twins);
  const places = twins.map((twin) => `${placeOf(twin)}/${twin.name}`);
  const isById = twins.some((twin) => placeOf(twin) !== twin.location);
  return {
    kind: 'twin',
    message:
      `The name exists ${twins.length} times: ${places.join(' and ')}. ` +
      `Destroy the one that you do not want with "cloudctl -d ${isById ? 'ID' : 'LOCATION'}/NAME".`,
  };
}
