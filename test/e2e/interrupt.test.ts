import { expect, it, vi } from 'vitest';
import { BACKENDS, openSite } from '../support/cli.ts';

const files = { 'map.yml': 'node: [a, b]' };

async function interruptDuringFirstCreate(site, signal) {
  const command = site.spawn('-m map.yml -y --out json');
  await vi.waitFor(() => expect(site.instances()).toEqual(['a']), {
    timeout: 60_000,
    interval: 10,
  });
  command.child.kill(signal);
  await command.waitFor('stderr', /in flight: a\.\nRun the same command again/);
  return command;
}

it.each(BACKENDS)('finishes what is in flight and starts nothing new on %s', async (backend) => {
  const site = await openSite({ backend, files, cloud: { timings: { instanceMs: 2000 } } });
  const { code, json } = await (await interruptDuringFirstCreate(site, 'SIGTERM')).finished;

  expect(code).toBe(130);
  expect(json()).toMatchObject({
    a: { state: 'running' },
    b: { Error: expect.stringContaining('cancelled') },
  });
  expect(site.instances()).toEqual(['a']);

  site.cloud.configure({ timings: { instanceMs: 20 } });
  expect(await site.run('-m map.yml -y')).toMatchObject({ code: 0 });
  expect(site.instances()).toEqual(['a', 'b']);
});

it('leaves at once on a second interrupt', async () => {
  const site = await openSite({ files, cloud: { timings: { instanceMs: 3_600_000 } } });
  const command = await interruptDuringFirstCreate(site, 'SIGINT');
  command.child.kill('SIGINT');
  expect(await command.finished).toMatchObject({ code: 130, stdout: '' });
});

it('changes nothing when interrupted at the question', async () => {
  const site = await openSite({ files });
  const command = site.spawn('-m map.yml', { input: null });
  await command.waitFor('stdout', /Proceed\?/);
  command.child.kill('SIGINT');
  expect(await command.finished).toMatchObject({ code: 130 });
  expect(site.instances()).toEqual([]);
});

it('finishes a run whose output nobody reads any more', async () => {
  const site = await openSite({ files });
  expect(await site.run('-m map.yml -y', { shell: '"$@" 2>&1 | true' })).toMatchObject({ code: 0 });
  expect(site.instances()).toEqual(['a', 'b']);
});

it('takes the two signals that one Ctrl-C becomes under npx for one', async () => {
  const site = await openSite({ files, cloud: { timings: { instanceMs: 2000 } } });
  const command = site.spawn('-m map.yml -y --out json', { env: { npm_command: 'exec' } });
  await command.waitFor('stderr', /a: creating/);
  // Two signals of one kind could merge on their way.
  command.child.kill('SIGINT');
  command.child.kill('SIGTERM');
  const { code, json } = await command.finished;
  expect(code).toBe(130);
  expect(Object.keys(json())).toEqual(['a', 'b']);
});
