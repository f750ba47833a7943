import { isDeepStrictEqual } from 'node:util';

/** Shorter than a stop and a start, or a destroy and a create, on any cloud that is drawn. */
const GLANCE_MS = 200;
/** While nobody calls the cloud, little happens in it. */
const IDLE_GLANCE_MS = 3000;

/**
 * Looks at the cloud from now on, behind the engine's back, and keeps each change as `{at, fleet}`.
 * `look` gives each machine by name, as `{id, mapId, isUp, traits}`.
 */
export function watch(world, look) {
  const timeline = [];
  function glance() {
    const fleet = look(world.cloud);
    if (!isDeepStrictEqual(fleet, timeline.at(-1)?.fleet)) timeline.push({ at: Date.now(), fleet });
  }
  glance();
  setInterval(glance, IDLE_GLANCE_MS);
  setInterval(() => Date.now() - world.repliedAt <= GLANCE_MS && glance(), GLANCE_MS);
  return timeline;
}

/** Every fleet that there may have been between the two times. */
export function fleetsBetween(timeline, from, to) {
  const first = timeline.findLastIndex(({ at }) => at < from);
  return timeline
    .slice(Math.max(first, 0))
    .filter(({ at }) => at <= to + GLANCE_MS)
    .map(({ fleet }) => fleet);
}
