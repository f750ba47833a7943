/**
 * The engine takes a request that the cloud has not seen after 15 s never to arrive. A request is
 * therefore delayed, or its sender frozen, for less than that wherever the goal may change.
 */
export const LONGEST_DELAY_MS = 12_000;

/**
 * What operators do, and what befalls their processes, on any cloud. `hasFailures`: the cloud may
 * refuse a request that it would accept later.
 */
export function drawStory(random, hasFailures) {
  const delay = random.pick(['requests', 'processes']);
  const destroys = random.chance(0.4);
  const goalIsFixed = !destroys && !hasFailures;
  const longestPauseMs = goalIsFixed ? 60_000 : LONGEST_DELAY_MS;
  const drawFateHere = () => drawFate(random, delay === 'processes' ? longestPauseMs : 0);

  const drawCommand = () => ({
    action: destroys && random.chance(0.45) ? 'destroy' : 'create',
    releaseAddresses: random.chance(0.4),
    parallel: random.chance(0.85),
    poolSize: random.chance(0.2) ? 2 : undefined,
  });
  const drawAct = () => ({
    commands: random.times(random.pick([1, 1, 2]), () => ({
      ...drawCommand(),
      startsAtMs: random.pick([0, 0, random.between(0, 4000)]),
      cancelsAtMs: random.chance(0.12) ? random.between(0, 4000) : undefined,
      fate: drawFateHere(),
    })),
    workers: random.times(random.pick([0, 0, 1, 2]), drawFateHere),
    thenWaitMs: random.pick([0, 0, 2000, 20_000]),
    thenDeleteStore: random.chance(0.08),
  });

  return {
    lateRequests: { rate: delay === 'requests' ? 0.15 : 0, longestMs: LONGEST_DELAY_MS },
    restockAtMs: random.chance(0.4) ? random.between(1000, 12_000) : undefined,
    acts: random.times(random.between(1, 3), drawAct),
    finalCommand: drawCommand(),
  };
}

/** A moment is the start or the end of a durable write or a cloud call. */
export function drawFate(random, longestPauseMs, lifetimes = [60, 120, 250]) {
  const atMoment = random.between(1, random.pick(lifetimes));
  const kind = random.pick(['none', 'killed', 'killed', 'frozen']);
  if (kind === 'killed') return { atMoment, frozenForMs: Infinity };
  if (kind === 'frozen' && longestPauseMs > 0) {
    return { atMoment, frozenForMs: random.between(6500, longestPauseMs) };
  }
  return undefined;
}

export function mapOf({ machines, mapId }) {
  const entries = machines.map(({ name, settings }) => [name, settings]);
  const text = JSON.stringify({ node: Object.fromEntries(entries) }, null, 2);
  return mapId ? `# cloudctl-map: ${mapId}\n${text}` : text;
}

export const commandsOf = ({ acts, finalCommand }) => [
  ...acts.flatMap(({ commands }) => commands),
  finalCommand,
];
export const destroysOf = (scenario) =>
  commandsOf(scenario).filter(({ action }) => action === 'destroy');
export const lostStore = ({ acts }) => acts.some(({ thenDeleteStore }) => thenDeleteStore);
