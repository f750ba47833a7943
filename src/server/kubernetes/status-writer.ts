/** Writes one resource's status when it has changed, and tells of a new phase in an event. */
import { gistOfError } from '../../base/wording.ts';
import type { ApiServer, Resource } from './api/types.ts';
import { MEANINGS, type Condition } from './conditions.ts';
import { MACHINE_MAP } from './machine-map.ts';
import { conditionsIn, hasStatus, statusOf, type Outcome } from './status.ts';

/** A generation gets this many events until it is ready, however its failures vary. */
const MOST_EVENTS = 10;

export class StatusWriter {
  private readonly api: ApiServer;
  /** These events were sent since the generation began or was last ready. */
  private readonly told = new Set<string>();
  private generation?: number;

  constructor(api: ApiServer) {
    this.api = api;
  }

  /** Resolves to the resource as it then is, or to nothing if the given version is outdated. */
  async write(resource: Resource, outcome: Outcome): Promise<Resource | undefined> {
    const status = statusOf(resource, outcome);
    if (hasStatus(resource, status)) return resource;
    const written = await this.api.patch(MACHINE_MAP, resource, { status });
    // Only one patch of a version succeeds, so no restart and no other replica repeats the event.
    if (written) await this.announce(resource, outcome, status.conditions);
    return written;
  }

  private async announce(before: Resource, { phase }: Outcome, conditions: Condition[]) {
    const { generation } = before.metadata;
    if (phase === 'ready' || generation !== this.generation) this.told.clear();
    this.generation = generation;

    const { event: type, reason, message: general } = MEANINGS[phase];
    const gist = gistOf(conditions);
    const isNews = gist !== gistOf(conditionsIn(before)) && !this.told.has(gist);
    if (!type || !isNews || this.told.size >= MOST_EVENTS) return;
    this.told.add(gist);
    // More people may read events than the resource, and a diagnostic may quote its map.
    const message = phase === 'invalid' ? general : (readyIn(conditions)?.message ?? general);
    await this.api.recordEvent(before, { type, reason, message });
  }
}

const readyIn = (conditions: Condition[]) => conditions.find(({ type }) => type === 'Ready');

/** Only a failure is news again when its message changes. */
function gistOf(conditions: Condition[]): string {
  const ready = readyIn(conditions);
  const fault = ready?.reason === MEANINGS.failing.reason ? ready.message : '';
  return `${ready?.observedGeneration} ${ready?.reason} ${gistOfError(fault)}`;
}
