import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { Runtime } from '../../../src/app/runtime.ts';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { openBackend } from '../../../src/store/open/backend.ts';
import { openSite } from '../../support/cli.ts';
import { onTestFinished } from '../../support/concurrent.ts';
import { makeToken, startDaemon } from '../../support/daemon.ts';
import { Source, startReconciling } from './declaring.ts';

const WEB = 'shop/web.v1';
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });

test.each(['local', 'redis'])(
  'on the %s store, other processes show and pause a declared map, and do not keep it',
  async (kind) => {
    const site = await openSite({ backend: kind });
    const { directory, stateDir, redis } = site;
    const backend = await openBackend(
      redis
        ? { kind, url: redis.url, prefix: 'cloudctl' }
        : { kind, directory: join(stateDir, 'store') },
    );
    const configuration = loadConfiguration({ directory, env: {}, cwd: directory, dialects });
    const runtime = new Runtime({
      backend,
      configuration,
      sealKeyFile: join(stateDir, 'seal.key'),
    });
    const [source, faults] = [new Source(), []];
    const { maps, stop } = startReconciling(runtime.engine, faults);
    onTestFinished(async () => {
      await stop();
      await runtime.close();
      await backend.close();
    });
    const declare = (more) => maps.declare(source.put(WEB, ['a'], { mapId: 'shop_web', ...more }));
    const reaches = (phase) => eventually(() => expect(maps.statusOf(WEB)?.phase).toBe(phase));

    declare();
    const daemon = await startDaemon(site);
    await reaches('ready');
    const [own, other] = await Promise.all(
      ['shop', 'blog'].map((team) =>
        makeToken(site, team, 'provision', { scope: { maps: [`${team}_*`] } }),
      ),
    );
    const resume = `/v1/reconcile/${encodeURIComponent(WEB)}/resume`;
    const pause = ['reconcile', 'pause', WEB, '--server', daemon.url];
    expect(await site.run(pause, { env: { CLOUDCTL_TOKEN: own } })).toMatchObject({ code: 0 });
    await reaches('paused');
    expect((await site.run('reconcile')).stdout).toMatch(/^shop\/web\.v1 +paused /m);
    const metricsOf = async (token) => (await daemon.request('GET', '/metrics', { token })).text;
    expect(await metricsOf(own)).toContain(`cloudctl_reconcile_paused{map="${WEB}"} 1`);
    expect(await metricsOf(other)).not.toContain(WEB);
    expect((await daemon.request('POST', resume, { token: other })).status).toBe(404);
    const { body } = await daemon.request('POST', resume, { token: own });
    expect(body).toMatchObject({ paused: false, declared_by: `resource:${WEB}` });

    declare({ isTornDown: true });
    await reaches('destroyed');
    expect(site.instances()).toEqual([]);
    expect((await site.run('reconcile')).stdout).toContain('its passes destroy its machines');
    const audit = await daemon.request('GET', '/v1/audit');
    const writes = audit.body.entries.filter(({ machine }) => machine === 'a');
    expect(new Set(writes.map(({ caller }) => caller))).toEqual(new Set([`resource:${WEB}`]));
    maps.withdraw(WEB);
    await eventually(async () => expect(await backend.store.keys('declared')).toEqual([]));
    expect(faults).toEqual([]);
  },
  90_000,
);
