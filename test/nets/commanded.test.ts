/** The records that the simulation never writes: those of deploys, playbooks and operators' commands. */
import { expect, it, vi } from 'vitest';
import { openStandInSite, runMap } from '../ansible/playbooks/support.ts';
import { openRehearsal } from '../releases/rehearsal.ts';
import { shapesOf } from './shapes.ts';

it('stores the same shapes for a deploy and a playbook', async () => {
  const site = await openStandInSite({ one: {} }, { profile: { deploy: true } });
  site.release();
  const engine = await site.openEngine();
  const commit = vi.spyOn(engine.backend.store, 'commit');
  expect(await runMap(engine)).toMatchObject({ status: 'succeeded' });

  const writes = commit.mock.calls.flatMap(([change]) => change.writes ?? []);
  await expect(shapesOf(writes)).toMatchFileSnapshot('snapshots/records/deploy.txt');
});

it('stores the same shapes for a token, a stop and a paused map', async () => {
  const site = await openRehearsal({
    cloud: 'reconcile: { site: {} }',
    'providers/gce.yml': 'gce: { driver: gce, project: my-project }',
    'profiles/node.yml':
      'node: { provider: gce, location: europe-west4-a, image: debian-12, size: e2-micro, deploy: false }',
    'maps/site.yml': '# cloudctl-map: site\nnode: [web]',
  });
  await site.succeed('token create ci --role provision');
  await site.succeed('-m maps/site.yml -P -y');
  await site.succeed('-a stop web -y');
  await site.succeed('reconcile pause site');

  const { records } = await site.save();
  await expect(shapesOf(records)).toMatchFileSnapshot('snapshots/records/commands.txt');
});
