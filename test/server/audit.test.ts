import { expect, it } from 'vitest';
import { Client } from '../../src/client/index.ts';
import { CREATE, exits, openFleet, readJson } from '../e2e/fleet.ts';
import { startDaemon } from '../support/daemon.ts';

it('tells who did what and who was refused, alike here and through a daemon', async () => {
  const site = await openFleet(1);
  const env = { SUDO_USER: 'ann' };
  await exits(0, site.run(`${CREATE} --map-id prod`, { env }));
  const made = await exits(
    0,
    site.run('token create stage --role provision --maps stage-*', { env }),
  );
  const token = made.stdout.trim();
  const daemon = await startDaemon(site);

  const statuses = [
    await daemon.request('POST', '/v1/machines/vm-01/stop'),
    await daemon.request('POST', '/v1/machines/vm-01/start', { token }),
    await daemon.request('DELETE', `/v1/machines/${token}?no_hooks`, { token }),
    await daemon.request('GET', '/v1/runs/typed-by-a-stranger', { token: `${token}0` }),
  ].map(({ status }) => status);
  expect(statuses).toEqual([200, 404, 403, 401]);

  const entries = await readJson(site, 'audit');
  const ann = expect.stringMatching(/^ann@\S+ \(as \S+\)$/);
  expect(entries.map(({ caller, operation, detail }) => [caller, operation, detail])).toEqual([
    [null, 'request', 'GET /v1/runs/:id'],
    ['stage', 'request', 'DELETE /v1/machines/[redacted]'],
    ['stage', 'request', 'POST /v1/machines/vm-01/start'],
    ['CLOUDCTL_TOKEN', 'stop', null],
    [ann, 'create', 'token stage (role provision, maps stage-*)'],
    [ann, 'create', null],
    [ann, 'reserve', 'address europe-west4/vm-01'],
  ]);
  expect(JSON.stringify(entries)).not.toContain(token.slice(-20));

  const remote = site.run(`audit --machine vm-01 --since 1h --out json --server ${daemon.url}`, {
    env: { CLOUDCTL_TOKEN: daemon.token },
  });
  expect((await exits(0, remote)).json()).toEqual(entries.filter((one) => one.machine === 'vm-01'));
  const own = await new Client({ url: daemon.url, token }).listAuditEntries();
  expect(own).toEqual({ entries: entries.slice(1, 3), next: null });

  const stop = `/v1/runs/${entries[3].run}`;
  const { body } = await daemon.request('GET', stop);
  expect(body).toMatchObject({ action: 'stop', requested_by: 'CLOUDCTL_TOKEN' });
  expect((await daemon.request('GET', stop, { token })).status).toBe(404);
  expect((await daemon.request('POST', `${stop}/retry`)).status).toBe(409);
});
