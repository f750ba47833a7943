import { expect, test } from 'vitest';
import { withFleet } from './support.ts';

const NAMES = Array.from({ length: 200 }, (_, index) => `web${index}`);
const SHARES = [NAMES.slice(0, 100), NAMES.slice(100, 160), NAMES.slice(160)];
/** Five launches go at once and then two a second, and the last takes 3 s. */
const LEAST_MS = ((NAMES.length - 5) / 2) * 1000 + 3000;

test('three processes of one store launch a fleet at the pace of the published buckets', () =>
  withFleet(
    NAMES,
    async ({ cloud, command, read }) => {
      const startedAt = Date.now();
      const runs = await Promise.all(
        SHARES.map((names) => command((engine) => engine.planner().create(read(names)))),
      );
      expect(Date.now() - startedAt).toBeLessThan(1.1 * LEAST_MS);
      expect(runs.map(({ status }) => status)).toEqual(SHARES.map(() => 'succeeded'));
      expect(cloud.snapshot().instances).toHaveLength(NAMES.length);
      const { total, byStatus } = cloud.calls();
      expect(byStatus[503]).toBeLessThan(0.05 * total);
    },
    { throttles: true },
  ));
