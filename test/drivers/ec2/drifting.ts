/** Stories of the machine `db`, whose files change after it has been made. */
import { planView } from '../../../src/app/api/plan.ts';
import '../../../src/engine/budget/budget.ts';
import { noteKillPoints } from '../../engine/way-back-support.ts';
import { startProcess } from '../../simulation/process.ts';
import { createMemoryWorld } from '../../support/memory-backend.ts';
import { lagOf, sleep, withFleet } from './support.ts';

/** States lag more than tags, and a later read may be older than an earlier one. */
export const LAGGING = {
  lag: { ...lagOf(12_000, false), tagsMs: 4000 },
  provider: { read_lag: 15 },
};

const MARKS = /successor|leaving|kept|held|restarting|carrier|spare/;

/** With null for `keys`, no machine is made. The options are those of `withFleet`. */
export function withDb(keys, story, options) {
  return withFleet(
    {},
    async (site) => {
      async function planOf(settings, flags) {
        site.writeMap({ db: settings });
        return planView(await site.plan({ inspect: true, ...flags })).actions[0];
      }

      /** Resolves to how the machine ended, or to undefined if the process is killed. */
      async function run(settings, { atMoment, ...flags } = {}) {
        site.writeMap({ db: settings });
        const { engine, backend, life } = startProcess(site.world, {
          atMoment,
          frozenForMs: Infinity,
        });
        const killPoints = noteKillPoints(site.world, backend, life);
        async function work() {
          const plan = await engine.planner().create(site.read(), flags);
          const request = { requestedBy: 'test', subject: 'map', parallel: true };
          const { id } = await engine.submit(plan, request);
          const [machine] = (await engine.runToEnd(id)).machines;
          return { ...machine, action: planView(plan).actions[0], killPoints };
        }
        return Promise.race([work(), life.died]).finally(() => life.kill());
      }

      /** Gives the machines by what tells them from any others, and whatever else is left lying about. */
      function look() {
        const { instances, volumes, addresses, interfaces } = site.cloud.snapshot();
        const machines = instances.map(({ id, name, state, type, privateIp, groupIds, tags }) => ({
          name,
          state,
          type,
          privateIp,
          groupIds,
          tags: Object.keys(tags).filter((key) => !key.startsWith('cloudctl-')),
          volumes: volumes
            .filter(({ attachment }) => attachment?.instanceId === id)
            .map((one) => [one.attachment.device, one.id, one.attachment.deleteOnTermination])
            .toSorted(),
          addresses: addresses.filter(({ instanceId }) => instanceId === id).map(({ ip }) => ip),
        }));
        const unused = [...volumes, ...interfaces].filter(({ attachment }) => !attachment);
        const marks = [...instances, ...volumes].flatMap(({ tags }) => Object.keys(tags));
        return {
          machines,
          loose: [...unused.map(({ id }) => id), ...marks.filter((key) => MARKS.test(key))],
        };
      }

      async function loseStore() {
        await sleep(20_000);
        site.world.store = createMemoryWorld();
      }

      const made = keys && (await run(keys));
      if (made?.failure) throw new Error(made.failure.message);
      const remediesOf = async (settings) =>
        Object.fromEntries((await planOf(settings)).drift.map((one) => [one.field, one.remedy]));
      await story({ ...site, planOf, remediesOf, run, look, loseStore, before: look() });
    },
    options,
  );
}
