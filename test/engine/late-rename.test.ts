import { expect, test } from 'vitest';
import { sleep } from '../simulation/clock.ts';
import { ON_PROXMOX, withOldMachine } from './way-back-support.ts';

test('a rename that arrives late does not set aside a guest that has been put back', () =>
  withOldMachine(ON_PROXMOX, async ({ cloud, apply, look, before }) => {
    const handle = cloud.handle.bind(cloud);
    let rename;
    cloud.handle = (request, signal) => {
      if (request.body?.includes('name=kept-')) rename ??= request;
      return handle(request, signal);
    };
    cloud.configure(ON_PROXMOX.full);
    expect((await apply(ON_PROXMOX.moved)).status).toBe('failed');

    await handle(rename);
    await sleep(1000);
    expect(look()).toEqual(before);
  }));
