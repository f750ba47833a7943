/** A replacement keeps the old machine until the new one is in service. */
import { describe, expect, test } from 'vitest';
import { sleep } from '../simulation/clock.ts';
import { ON_GCE, ON_PROXMOX, withOldMachine } from './way-back-support.ts';

describe.each([
  ['GCE', ON_GCE],
  ['Proxmox', ON_PROXMOX],
])('on %s', (_, cloud) => {
  test('a replacement leaves nothing of the old machine, and the new one has no drift', () =>
    withOldMachine(cloud, async ({ apply, look }) => {
      expect(await apply(cloud.rebuilt)).toMatchObject({ status: 'created', replaced: true });
      expect(look()).toMatchObject({ machines: [{ name: 'db', isUp: true }], loose: [] });
      expect((await apply(cloud.rebuilt)).action).toMatchObject({ kind: 'keep', drift: [] });
    }));

  test('if the new machine cannot be made, the old one runs again as it was, and the run fails', () =>
    withOldMachine(cloud, async (site) => {
      site.cloud.configure(cloud.full);
      const { failure, replaced, changes } = await site.apply(cloud.moved);
      expect(failure.kind).toBe('no-capacity');
      expect(failure.message).toContain('the old machine is running, with its own disks');
      expect([replaced, changes[0]]).toEqual([undefined, 'restored']);
      expect(site.look()).toEqual(site.before);
      expect((await site.apply(cloud.old)).action).toMatchObject({ kind: 'keep', drift: [] });
    }));

  test('a cancel while the new machine is being made puts the old one back', () =>
    withOldMachine(cloud, async (site) => {
      site.cloud.clearCalls();
      async function meanwhile(cancel) {
        while (site.callsOf(cloud.creating).length === 0) await sleep(5);
        await cancel();
      }
      const { status, reason } = await site.apply(cloud.rebuilt, { meanwhile });
      expect([status, reason]).toEqual(['cancelled', expect.stringContaining('is running')]);
      expect(site.look()).toEqual(site.before);
    }));
});
