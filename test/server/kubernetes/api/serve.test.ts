import { expect, test } from 'vitest';
import { openSite } from '../../../support/cli.ts';
import { startDaemon } from '../../../support/daemon.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import { eventually, json, kubeconfigOf, sharedIdentity, startServer, status } from './support.ts';

const SERVED = 'kubernetes: {namespaces: {shop: {profiles: ["*"]}}}\n';

test('exits 2 and names what is missing, whatever KUBECONFIG says', async () => {
  const server = await startServer();
  const config = kubeconfigOf({ server: server.url }, { token: 'first-token' });
  const site = await openSite({ files: { config } });
  const env = {
    KUBECONFIG: 'config',
    KUBERNETES_SERVICE_HOST: '',
    CLOUDCTL_SERVICE_ACCOUNT_DIR: scratchDirectory(),
  };
  for (const [flags, message] of [
    [['--kubernetes'], /KUBERNETES_SERVICE_HOST is not set.*token cannot be read/s],
    [['--kubeconfig', 'none'], /none cannot be read/],
    [['--kubeconfig', 'config'], /serves no namespace/],
  ]) {
    const ended = await site.run(['serve', '--port', '0', ...flags], { env });
    expect(ended).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  }
  expect(server.requests).toEqual([]);
});

test('stays ready while it cannot watch, says so, and stops during a watch', async () => {
  const server = await startServer([json(status(403, 'forbidden'), 403)]);
  const answer = new Promise((resolve) => server.script.push(resolve));
  const files = { token: 'first-token', 'ca.crt': sharedIdentity().cert };
  const env = {
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: String(server.port),
    CLOUDCTL_SERVICE_ACCOUNT_DIR: scratchDirectory(files),
  };
  const site = await openSite({ files: { cloud: SERVED } });
  const daemon = await startDaemon(site, { args: ['--kubernetes'], env, fresh: true });
  const ready = async () => (await daemon.request('GET', '/readyz')).body;

  const listing = await answer;
  expect(await ready()).toMatchObject({ status: 'ready', kubernetes: 'stale' });
  json({ metadata: { resourceVersion: '1' }, items: [] })(listing);
  await eventually(ready).toMatchObject({ kubernetes: 'current' });

  daemon.child.kill();
  const { code, stderr } = await daemon.finished;
  expect(code).toBe(0);
  expect(stderr).toContain(`"url":"${server.url}"`);
  expect(stderr).not.toContain(files.token);
});
