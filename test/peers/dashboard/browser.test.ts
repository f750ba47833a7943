import { afterAll, beforeAll, expect, test } from 'vitest';
import { openDeploySite } from '../../engine/deploy/support.ts';
import { openSite } from '../../support/cli.ts';
import { makeToken, startDaemon } from '../../support/daemon.ts';
import { writeFiles } from '../../support/scratch.ts';
import { launchBrowser, openTab, signIn } from './support.ts';

const ZONE = 'europe-west4-a';
const HOSTILE = '<img src=//evil.invalid/x onerror=alert(1)>';
const SOON = { timeout: 60_000 };

let browser;
beforeAll(async () => (browser = await launchBrowser()));
afterAll(() => browser?.close());

const shop = (machines) => `# cloudctl-map: shop\nnode: ${JSON.stringify(machines)}\n`;

test('a pasted map becomes running machines, and is updated and pruned only as reviewed and confirmed', async () => {
  const site = await openSite();
  const daemon = await startDaemon(site);
  const { page, button, row, rows, see, go, plan, runStatus } = await signIn(browser, daemon);
  await see('No machines yet');

  await go('Plan');
  await plan('node: [web1]\nnoed: [web2]');
  await see('2 | noed: [web2]');

  const web1 = { external_ip: 'front', requires: ['db'] };
  await plan(shop({ db: {}, old: {}, web1 }));
  await row('create', 'web1', 'reserve front').waitFor();
  await page.getByText('What db, old are made of').click();
  await page
    .locator('details[open]')
    .getByText(/debian-12 → .*bookworm/)
    .waitFor();
  expect(site.instances()).toEqual([]);
  expect(await page.getByRole('banner').innerText()).not.toContain('Emulation');

  // The first reply is lost, so the page sends its request again.
  await page.route('**/v1/runs', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button('Run this plan').click();
  await runStatus('succeeded');
  expect((await daemon.request('GET', '/v1/runs')).body.runs).toHaveLength(1);
  await go('Fleet');
  await expect.poll(() => row('running').count(), SOON).toBe(3);
  expect(site.instances()).toEqual(['db', 'old', 'web1']);

  await go('Plan');
  const [{ address }] = site.cloud.snapshot().addresses;
  await plan(shop({ db: { size: 'e2-small' }, web1: { ...web1, image: 'debian-11' } }));
  await row('drifted', 'db', 'e2-micro → e2-small').waitFor();
  await row('unlisted', 'old').waitFor();
  await page.getByLabel('Prune').check();
  await button('Show plan').click();
  await row('destroy', 'old').waitFor();
  await page.getByRole('checkbox', { name: /^Update/ }).check();
  await page.getByLabel('Replace').check();
  await see('Show the plan again');
  expect(await button('Run this plan').count()).toBe(0);
  await button('Show plan').click();

  async function runAndConfirm(phrase) {
    await button('Run this plan').click();
    await see('Destroyed for good: ');
    await see('old loses machine old, boot disk old, address');
    expect(await button('Destroy and run').isDisabled()).toBe(true);
    await page.getByLabel('to go ahead').fill(phrase);
    await button('Destroy and run').click();
  }
  await row('update', 'db').waitFor();
  await see('At most 1 machine of the map may be out of service at once.');
  await daemon.request('POST', '/v1/runs?wait', { body: { map: shop(['late']) } });
  await runAndConfirm('destroy 2');
  await see('would now also destroy late');
  expect(site.instances()).toEqual(['db', 'late', 'old', 'web1']);

  await button('Show plan').click();
  await row('destroy', 'late').waitFor();
  await runAndConfirm('destroy 3');
  await runStatus('succeeded');
  expect(site.instances()).toEqual(['db', 'web1']);
  await row('db', 'updated').waitFor();
  await row('web1', 'replaced', address).waitFor();
  await go('Fleet');
  await expect.poll(() => rows.count(), SOON).toBe(2);

  site.cloud.configure({ faults: [{ method: 'instances.setLabels', status: 403 }] });
  await go('Plan');
  await plan(
    shop({
      db: { size: 'e2-small', labels: { tier: 'gold' } },
      web1: { ...web1, image: 'debian-11' },
    }),
  );
  await button('Run this plan').click();
  await runStatus('failed');
  await see('Plan the map again');
  expect(await button('Retry').count()).toBe(0);
});

test('a failed deploy shows its output and is retried, and a run is cancelled', async () => {
  const site = await openDeploySite();
  writeFiles(site.machines, { 'fail-web1': '' });
  const token = await makeToken(site, 'ci', 'provision');
  const daemon = await startDaemon(site);
  const tab = await signIn(browser, { ...daemon, token });
  const { page, button, row, see, go, plan, runStatus } = tab;
  const confirm = (name) => page.getByRole('dialog').getByRole('button', { name }).click();

  await go('Plan');
  await see('With a pasted map, each of these needs the role admin');
  expect(await page.getByLabel('Prune').isDisabled()).toBe(true);
  await plan('node: [web1]');
  await button('Run this plan').click();
  await runStatus('failed');
  await row('web1').click();
  await page.locator('.output', { hasText: 'no space left' }).waitFor();
  await button('Retry').click();
  await confirm('Retry');
  await runStatus('succeeded');
  await page.goBack();
  await runStatus('failed');
  expect(await button('Retry').count()).toBe(0);
  await page.getByRole('link', { name: 'See the retry that succeeded' }).click();
  await runStatus('succeeded');

  site.cloud.configure({ timings: { instanceMs: 600_000 } });
  const map = { node: { first: {}, second: { requires: ['first'] } } };
  await daemon.request('POST', '/v1/runs', { body: { map } });
  await go('Runs');
  await row('running').click();
  await button('Cancel run').click();
  await confirm('Cancel run');
  await see('Cancelling');
  await row('second', 'cancelled').waitFor();
});

test('an emulation says that it is one', async () => {
  const daemon = await startDaemon(await openSite(), { args: ['--emulate'] });
  const { page } = await signIn(browser, daemon);
  await expect.poll(() => page.getByRole('banner').innerText(), SOON).toContain('Emulation');
});

test('hostile text stays text, and the policy would stop it if it did not', async () => {
  const site = await openSite();
  const daemon = await startDaemon(site);
  site.cloud.seed({ instances: [{ name: 'odd', zone: ZONE }] });
  const { page, offences, button, row, see, go, plan } = await signIn(browser, daemon);
  const injected = page.locator('main img');

  // GCE would refuse such names and labels, but a plugin can report anything.
  await page.route('**/v1/fleet*', async (route) => {
    const known = await (await route.fetch()).json();
    const labels = { [HOSTILE]: HOSTILE };
    const odd = { ...known.machines[0], name: HOSTILE, labels, unknown: { addresses: HOSTILE } };
    const problems = [{ provider: 'gce', message: HOSTILE, since: known.listed_at }];
    await route.fulfill({ json: { ...known, machines: [{ ...odd, public_ips: [] }], problems } });
  });
  await button('Refresh').click();
  await row(HOSTILE, 'unknown').click();
  await see(`${HOSTILE}=${HOSTILE}`);
  await see(`Its addresses are unknown: ${HOSTILE}`);
  await page.getByRole('status').filter({ hasText: 'not all known' }).getByText(HOSTILE).waitFor();
  await see('No kept run has touched it');
  expect(await injected.count()).toBe(0);

  await go('Plan');
  await plan(`"${HOSTILE}": [web1]`);
  await page.getByRole('alert').locator('p', { hasText: HOSTILE }).waitFor();
  expect([await injected.count(), offences]).toEqual([0, []]);

  const inject = page.evaluate((markup) => (document.body.innerHTML = markup), HOSTILE);
  await expect(inject).rejects.toThrow('TrustedHTML');
  await expect.poll(() => offences.splice(0), SOON).toEqual(['require-trusted-types-for']);
  const { headers } = await daemon.request('GET', '/', { token: null });
  expect(headers.get('content-security-policy')).toMatch(
    /default-src 'none'.*frame-ancestors 'none'/,
  );
  expect(headers.get('content-security-policy')).not.toContain('unsafe');
});

test('a read token sees all, is offered no change, and lasts until it is revoked', async () => {
  const site = await openSite({
    files: { 'maps/shop.yml': shop(['web1']), cloud: 'reconcile: {shop: {interval: 3600}}' },
  });
  const token = await makeToken(site, 'viewer', 'read');
  const daemon = await startDaemon(site);
  const { page, button, row, see, go } = await signIn(browser, { ...daemon, token });

  await page.reload();
  await row('web1', 'running').click();
  await see('Starting, stopping or destroying needs the role provision');
  await see('Reconciling');
  expect(await button('Stop').or(button('Pause')).count()).toBe(0);

  const operator = await signIn(browser, daemon);
  await operator.button('Pause').click();
  await operator.button('Resume').waitFor();
  await page.getByLabel('Reconciled maps').getByText('paused').waitFor();

  site.write({ 'maps/shop.yml': shop(['web1', 'web2']) });
  await go('Plan');
  await page.getByLabel('Source').selectOption('shop.yml');
  await button('Show plan').click();
  await row('create', 'web2').waitFor();
  expect(await button('Run this plan').or(page.locator('textarea')).count()).toBe(0);

  await site.run('token revoke viewer');
  await see('has been revoked');
  expect(await page.evaluate(() => sessionStorage.length + localStorage.length)).toBe(0);
});

test('5,000 machines take few rows, and the keyboard alone finds and stops one', async () => {
  const instances = Array.from({ length: 5000 }, (_, index) => ({
    name: `node${index + 1}`,
    zone: ZONE,
    address: null,
    labels: { rack: `r${index % 1000}x` },
  }));
  const site = await openSite({ given: { instances } });
  const daemon = await startDaemon(site);
  const { page, rows, row, see } = await openTab(browser, daemon);
  const { keyboard } = page;
  const press = async (...keys) => {
    for (const key of keys) await keyboard.press(key);
  };
  const focus = (text) => page.locator(':focus-visible', { hasText: text }).waitFor();

  await page.locator('[type=password]:focus').waitFor();
  await keyboard.type(`${daemon.token}\n`);
  await see('5,000 machines');
  await press('End');
  await row('node5000').waitFor();
  expect(await rows.count()).toBeLessThan(50);

  await press('Home', 'Tab', 'Enter', 'Enter');
  await expect.poll(() => rows.first().innerText(), SOON).toContain('node5000');

  await press('/');
  await keyboard.type('rack=r41x');
  await see('5 of 5,000 machines');
  await press('Enter', 'Home', 'ArrowDown', 'Enter');
  await focus('node3042');
  await press('Tab', 'Tab', 'Tab', 'Enter');
  await focus('Go back');
  await press('Tab', 'Enter');
  await row('node3042', 'stopped').waitFor();
  const stopped = site.cloud.snapshot().instances.filter(({ status }) => status !== 'RUNNING');
  expect(stopped).toMatchObject([{ name: 'node3042' }]);

  await press('Escape');
  await page.locator('[role=grid]:focus-visible').waitFor();
  expect(page.url()).toContain('search=rack');
  await press('/', 'Escape', 'g', 'e');
  await row('salt/cloud/node3042/stopped').waitFor();
});

test('the page outlasts its daemon, and misses and repeats no event', async () => {
  const site = await openSite();
  const daemon = await startDaemon(site);
  const { page, button, rows, see, go, connection } = await signIn(browser, daemon);
  await go('Events');
  await page.getByLabel('Search events').fill('salt/cloud/*/created');

  daemon.child.kill('SIGKILL');
  await connection('reconnecting');
  await site.run('-p node away -y');
  const again = await startDaemon(site, { args: ['--port', new URL(daemon.url).port] });
  await connection('live');
  await see('salt/cloud/away/created');

  await button('Pause').click();
  await again.request('POST', '/v1/runs?wait', { body: { map: 'node: [back]' } });
  expect(await rows.count()).toBe(1);
  await button('Resume').click();
  await see('salt/cloud/back/created');
  expect(await rows.count()).toBe(2);

  await page.reload();
  await connection('live');
  await again.request('POST', '/v1/runs?wait', { body: { map: 'node: [last]' } });
  await see('salt/cloud/last/created');
  await see('salt/cloud/away/created');
  const names = (await rows.allInnerTexts()).map((text) => /cloud\/(\w+)/.exec(text)[1]);
  expect(names).toEqual(['last', 'back', 'away']);

  // New events do not push the reader's rows away.
  await page.getByLabel('Search events').clear();
  await page.setViewportSize({ width: 375, height: 400 });
  await page.getByRole('grid').press('End');
  const oldest = rows.filter({ hasText: 'away/creating' });
  const place = await oldest.boundingBox();
  await again.request('POST', '/v1/runs?wait', { body: { map: 'node: [later]' } });
  await see('20 events');
  expect(await oldest.boundingBox()).toEqual(place);
});

test('the question before a stop names the local SSDs that it empties', async () => {
  const site = await openSite();
  const daemon = await startDaemon(site);
  const map = shop({ db: { size: 'c3-standard-4-lssd' } });
  await daemon.request('POST', '/v1/runs?wait', { body: { map } });
  const { page, button, row, see } = await signIn(browser, daemon);
  await row('db', 'running').click();
  await button('Stop').click();
  await see('The data on its local SSD local-ssd-0 is lost.');
  await page.getByLabel('to go ahead').fill('db');
  await page.keyboard.press('Enter');
  await row('db', 'stopped').waitFor();
});
