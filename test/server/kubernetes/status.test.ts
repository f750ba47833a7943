import { expect, test, vi } from 'vitest';
import { StatusWriter } from '../../../src/server/kubernetes/status-writer.ts';
import { statusOf } from '../../../src/server/kubernetes/status.ts';

const resourceWith = (spec = {}) => ({
  metadata: { namespace: 'shop', name: 'front', generation: 1 },
  spec,
});

const fleet = (size) =>
  Array.from({ length: size }, (_, index) => ({
    name: `web${index}`.padEnd(63, 'x'),
    state: 'running',
    isReady: true,
    isDrifted: false,
    publicIps: ['203.0.113.200', '2001:db8:1111:2222:3333:4444:5555:6666'],
    privateIps: ['10.100.100.100'],
  }));

test('the status of 5,000 machines fits beside a large map, with the unwell ones first', () => {
  const machines = fleet(5000);
  machines[4997].isDrifted = true;
  machines[4998].isReady = false;
  Object.assign(machines[4999], { isReady: false, failure: '<'.repeat(5000) });

  for (const mapBytes of [100, 900_000]) {
    const resource = resourceWith({ map: 'x'.repeat(mapBytes) });
    const status = statusOf(resource, { phase: 'failing', machines });
    expect(JSON.stringify(status).length).toBeLessThan(Math.min(270_000, 1_060_000 - mapBytes));
    expect(status.machines.slice(0, 4).map(({ name }) => name)).toEqual(
      [4999, 4998, 4997, 0].map((index) => machines[index].name),
    );
    const unlisted = 5000 - status.machines.length;
    expect(status.counts).toEqual({
      machines: 5000,
      ready: 4998,
      drifted: 1,
      failing: 1,
      unlisted,
    });
  }
});

test("the diagnostics tell nothing of the daemon's files but the errors that stop the map", () => {
  const at = (file) => ({ file, line: 3, column: 1 });
  const diagnostics = [
    { severity: 'warning', summary: 'Of another team', detail: '', at: at('profiles/bank.yml') },
    { severity: 'warning', summary: 'Of the map', detail: '', at: at('(map)') },
    { severity: 'error', summary: 'Of its profile', detail: '', at: at('profiles/web.yml') },
  ];
  expect(statusOf(resourceWith(), { phase: 'invalid', diagnostics }).diagnostics).toEqual([
    { severity: 'error', summary: 'Of its profile', detail: '' },
    { severity: 'warning', summary: 'Of the map', detail: '', line: 3, column: 1 },
  ]);
});

test('a failure that keeps coming back is one event, until the map has been ready', async () => {
  let resource = resourceWith();
  const recordEvent = vi.fn();
  const writer = new StatusWriter({
    patch: async (_kind, _resource, { status }) => (resource = { ...resource, status }),
    recordEvent,
  });
  const fail = (message) => writer.write(resource, { phase: 'failing', message });
  const reasons = () => recordEvent.mock.calls.map(([, { reason }]) => reason);

  for (const attempt of [1, 2, 3]) {
    await writer.write(resource, { phase: 'progressing' });
    await fail(`Request r${attempt} failed.`);
  }
  await writer.write(resource, { phase: 'ready' });
  await fail('Request r4 failed.');
  expect(reasons()).toEqual(['Failing', 'Reconciled', 'Failing']);

  for (let length = 1; length < 50; length++) await fail('x'.repeat(length));
  expect(reasons()).toHaveLength(11);
});
