import { withFleet } from '../support.ts';

/** States lag further than tags, and a later read may be older than an earlier one. */
export const LAG = {
  existenceMs: 4000,
  stateMs: 4000,
  tagsMs: 1000,
  newIdMs: 1000,
  isMonotonic: false,
};

/** Gives each machine's failure, or else its status. */
export const outcomesOf = ({ machines }) =>
  Object.fromEntries(
    machines.map(({ target, status, failure }) => [target.name, failure?.message ?? status]),
  );

/** As `withFleet`, with reads that lag. `apply` and `destroy` give the outcomes. */
export function withLaggingFleet(machines, story, options = {}) {
  const play = (site) =>
    story({
      ...site,
      apply: async (flags, fate) => {
        const run = await site.apply(flags, fate);
        return run && outcomesOf(run);
      },
      destroy: async (names, flags) => outcomesOf(await site.destroy(names, flags)),
      truth: () => site.cloud.snapshot(),
      /** Names what the plan says that each machine loses and keeps, apart from private addresses. */
      async stakesOfDestroy(name) {
        const { actions } = await site.engine.planner().destroy({ names: [name] });
        const [{ stakes, failure }] = actions;
        const words = (parts) =>
          parts.filter(({ kind }) => kind !== 'address').map(({ kind, note }) => note ?? kind);
        return failure?.message ?? { loses: words(stakes.loses), keeps: words(stakes.keeps) };
      },
    });
  return withFleet(machines, play, { lag: LAG, provider: { read_lag: 20 }, ...options });
}
