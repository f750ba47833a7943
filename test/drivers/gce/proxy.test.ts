import { expect, it } from 'vitest';
import { startProxy } from '../../support/proxy.ts';
import { driverAt, emulate } from './account.ts';

it("goes through the environment's proxy, except to loopback", async () => {
  const emulator = await emulate();
  const asked = await startProxy(emulator.url);
  const empty = { machines: [], unreachable: [] };

  expect(await (await driverAt(emulator.url)).list()).toEqual(empty);
  expect(asked).toEqual([]);
  expect(await (await driverAt('http://compute.localhost:8089')).list()).toEqual(empty);
  expect(asked).toEqual(['compute.localhost:8089']);
});
