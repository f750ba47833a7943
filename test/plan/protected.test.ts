import { expect, test } from 'vitest';
import { ZONE } from '../engine/support.ts';
import { sleep } from '../simulation/clock.ts';
import { planning } from './support.ts';

test('a destroy that a review blocked is retried once the protection is off', () =>
  planning(async ({ run, destroy, command, callsOf, instances, cloud }) => {
    await run({ vault: { deletion_protection: true } });
    const first = await destroy(['vault'], { isReviewed: true });
    expect(first).toMatchObject({ status: 'failed', maps: ['prod'] });
    expect(first.machines[0].stakes.loses).toContainEqual(
      expect.objectContaining({ name: 'vault' }),
    );
    expect(callsOf('instances.delete')).toEqual([]);

    // Somebody switches it off by hand, since a later run of the machine would overrule the retry.
    await cloud.handle({
      method: 'POST',
      url: `/compute/v1/projects/demo/zones/${ZONE}/instances/vault/setDeletionProtection?deletionProtection=false`,
      headers: { authorization: 'Bearer emulator' },
    });
    await sleep(10_000);
    expect(await command((engine) => engine.planner().retry(first))).toMatchObject({
      status: 'succeeded',
    });
    expect(instances()).toEqual([]);
  }));
