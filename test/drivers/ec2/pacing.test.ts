import { expect, test } from 'vitest';
import { withFleet } from './support.ts';

const NAMES = Array.from({ length: 200 }, (_, index) => `web${index}`);
/** Five launches go at once and then two a second, and the last takes 3 s. */
const LEAST_MS = ((NAMES.length - 5) / 2) * 1000 + 3000;

test('a fleet is launched at the pace of the published buckets, with shared reads', () =>
  withFleet(
    NAMES,
    async ({ cloud, apply }) => {
      const startedAt = Date.now();
      expect((await apply()).status).toBe('succeeded');
      expect(Date.now() - startedAt).toBeLessThan(1.1 * LEAST_MS);
      expect(cloud.snapshot().instances).toHaveLength(NAMES.length);
      const { total, byStatus } = cloud.calls();
      expect(byStatus[503]).toBeLessThan(0.05 * NAMES.length);
      expect(total).toBeLessThan(4 * NAMES.length);
    },
    { throttles: true },
  ));
