import { expect, test, vi } from 'vitest';
import { sleep } from '../../simulation/clock.ts';
import { MINUTE, passes, probed, withFleet, withServices } from './support.ts';

const setClock = (ms) => vi.setSystemTime(Date.now() + ms);

test('passes go on after the clock is set back, also in a daemon that starts then', () =>
  withFleet(['a'], {}, async (site, daemon) => {
    setClock(-25 * MINUTE);
    await site.vanish('a');
    await passes(1);
    expect(site.stateOf('a')).toBe('RUNNING');

    await daemon.stop();
    setClock(-25 * MINUTE);
    await site.vanish('a');
    site.startDaemon();
    await passes(2);
    expect(site.stateOf('a')).toBe('RUNNING');
  }));

test.for([-10, 10])('a step of %i minutes neither hastens a cure nor puts it off', (minutes) =>
  withServices(probed(['a', 'b']), { heal: { after: 90 } }, async (site) => {
    site.sick.add('a');
    await sleep(30_000);
    setClock(minutes * MINUTE);
    await sleep(40_000);
    expect(await site.reasons()).toEqual([]);
    await sleep(80_000);
    expect(await site.reasons()).toEqual(['healing: restart a']);
  }),
);
