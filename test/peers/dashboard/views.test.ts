import { afterAll, beforeAll, expect, test } from 'vitest';
import { openSite } from '../../support/cli.ts';
import { startDaemon } from '../../support/daemon.ts';
import { cutCells, launchBrowser, PHONE, signIn } from './support.ts';

const SOON = { timeout: 60_000 };

let browser;
beforeAll(async () => (browser = await launchBrowser()));
afterAll(() => browser?.close());

const shop = (machines) => `# cloudctl-map: shop\nnode: ${JSON.stringify(machines)}\n`;

/** This probe passes once the site has a file of that name. */
const awaiting = (site, file) => ({ run: `test -e ${site.directory}/${file}` });

const smallTargets = (page) =>
  page.$$eval('a, button, select, summary, [type=search], .option, .rows .row', (targets) =>
    targets
      .filter((target) => target.checkVisibility({ visibilityProperty: true }))
      .filter(({ offsetWidth, offsetHeight }) => Math.min(offsetWidth, offsetHeight) < 44)
      .map((target) => target.textContent),
  );

test('every view outlasts a reload, is legible on a phone, and is left by Back', async () => {
  const names = [1, 2, 3].map((number) => `production-storefront-europe-web-${number}`);
  const site = await openSite({ files: { 'maps/shop.yml': shop(names) } });
  const daemon = await startDaemon(site);
  const { body } = await daemon.request('POST', '/v1/runs?wait', { body: { map_name: 'shop' } });
  const { page, button, rows, row } = await signIn(browser, daemon, PHONE);
  const panel = page.getByRole('complementary');
  const expectLegible = async () =>
    expect([...(await cutCells(page)), ...(await smallTargets(page))]).toEqual([]);

  const views = [
    ['fleet', 'Name'],
    [`runs/${body.id}`, 'Machine'],
    ['plan?map=shop', 'Machine'],
    ['events?search=created', 'Tag'],
  ];
  for (const [view, column] of views) {
    await page.goto(`${daemon.url}/#/${view}`);
    await row(names[2]).waitFor();
    await expectLegible();
    await button(column).click();
    await page.locator('[aria-sort=ascending] button').click();
    await expect.poll(() => rows.first().innerText(), SOON).toContain(names[2]);
    await row(names[1]).click();
    await page.reload();
    await panel.getByRole('heading', { name: names[1] }).waitFor();
    await expectLegible();
    await page.goBack();
    await panel.waitFor({ state: 'detached' });
    await expect.poll(() => rows.first().innerText(), SOON).toContain(names[2]);
  }

  await page.goto(`${daemon.url}/#/runs`);
  await row('3 created').waitFor();
  await expectLegible();
});

test('a roll shows its batches and readiness, and the list counts what it did', async () => {
  const site = await openSite();
  const roll = (more) => {
    const ready = { run: 'true' };
    const machines = Object.entries(more).map(([name, own]) => [name, { ready, ...own }]);
    site.write({ 'maps/shop.yml': shop(Object.fromEntries(machines)) });
  };
  roll({ a: {}, b: {}, c: {}, d: {} });
  const daemon = await startDaemon(site);
  await daemon.request('POST', '/v1/runs?wait', { body: { map_name: 'shop' } });
  const { page, row, see, go, runStatus } = await signIn(browser, daemon);

  // The machine b is ready until it is drained, and then not before the test says so.
  site.write({ late: '' });
  const slow = {
    ready: awaiting(site, 'late'),
    before_stop: [{ run: `rm ${site.directory}/late` }],
  };
  const small = { size: 'e2-small' };
  roll({
    a: { image: 'debian-11' },
    b: { ...small, ...slow },
    c: small,
    d: {},
  });
  const request = { map_name: 'shop', update: true, replace: true, batch: 1 };
  await daemon.request('POST', '/v1/runs', { body: request });
  await go('Runs');
  await row('Modify map shop').click();
  await see('1 of 3 machines done · batch 2 · at most 1 out of service at once');
  await page.getByLabel('Roll').getByText('waiting to be ready').waitFor();
  await row(/^areplaced1ready/).waitFor();
  await row(/^bunready2waiting/).waitFor();
  site.write({ late: '' });
  await runStatus('succeeded');
  await row(/^cupdated3ready/).waitFor();
  await go('Runs');
  await row('1 replaced, 2 updated, 1 existing').waitFor();
});

test('"Plan the map again" opens the map of that run, or none', async () => {
  const site = await openSite();
  const daemon = await startDaemon(site);
  await daemon.request('POST', '/v1/runs?wait', { body: { map: shop(['d']) } });
  const { page, button, row, see, go, plan, runStatus } = await signIn(browser, daemon);

  // A map of the daemon, one that this tab pasted, and one that somebody else posted all fail.
  site.cloud.configure({ faults: [{ method: 'instances.setLabels', status: 403, times: 3 }] });
  const labelled = { d: { labels: { tier: 'gold' } } };
  site.write({ 'maps/shop.yml': shop(labelled) });
  const fail = async (body) => (await daemon.request('POST', '/v1/runs?wait', { body })).body.id;
  const held = await fail({ map_name: 'shop', update: true });
  const posted = await fail({ map: shop(labelled), update: true });
  await go('Plan');
  await page.getByRole('checkbox', { name: /^Update/ }).check();
  await plan(shop(labelled));
  await button('Run this plan').click();
  await runStatus('failed');
  const pasted = page.url().split('/').at(-1);
  await go('Plan');
  await plan('node: [stranger]');
  await row('stranger').waitFor();

  async function planAgain(id) {
    await page.goto(`${daemon.url}/#/runs/${id}`);
    await page.getByRole('link', { name: 'Plan the map again' }).click();
  }
  const box = page.getByLabel('Map', { exact: true });
  await planAgain(posted);
  await see('Paste it again');
  expect([await box.inputValue(), await row('stranger').count()]).toEqual(['', 0]);
  await planAgain(pasted);
  await row('update', 'gold').waitFor();
  expect(await box.inputValue()).toBe(shop(labelled));
  await planAgain(held);
  await expect.poll(() => page.getByLabel('Source').inputValue(), SOON).toBe('shop.yml');
  await row('update', 'gold').waitFor();
});

test('a run names the addresses that it left, and links to its retries and they to it', async () => {
  const site = await openSite();
  const daemon = await startDaemon(site);
  const { page, button, row, see, go, runStatus } = await signIn(browser, daemon);
  const web = { requires: ['db'], external_ip: 'front' };
  site.write({ 'maps/shop.yml': shop({ db: { ready: awaiting(site, 'late') }, web }) });
  const { id } = (await daemon.request('POST', '/v1/runs', { body: { map_name: 'shop' } })).body;
  await expect.poll(() => site.cloud.snapshot().addresses, SOON).toHaveLength(1);
  await daemon.request('POST', `/v1/runs/${id}/cancel?wait`, { body: {} });

  await go('Runs');
  await row('1 address left reserved').click();
  await see('europe-west4/front (for web)');

  site.write({ late: '' });
  site.cloud.configure({ faults: [{ method: 'instances.insert', status: 403 }] });
  await button('Retry').click();
  await page.getByRole('dialog').getByRole('button', { name: 'Retry' }).click();
  await runStatus('failed');
  expect(await cutCells(page)).toEqual([]);
  const retry = page.url().split('/').at(-1);
  await page.getByRole('link', { name: id }).click();
  await runStatus('cancelled');
  await page.getByRole('link', { name: retry }).click();
  await runStatus('failed');
});

test('events are searched by words, and neither a double click nor a proxy undoes anything', async () => {
  const site = await openSite({
    files: { 'maps/shop.yml': shop(['web1', 'db1']), cloud: 'reconcile: {shop: {interval: 3600}}' },
  });
  const daemon = await startDaemon(site);
  const { page, button, rows, row, see, go, connection } = await signIn(browser, daemon);
  await row('web1', 'running').waitFor();

  // The second click of a double click lands on the button that the first has brought.
  await button('Pause').click();
  await button('Resume').hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await go('Events');
  await row('reconcile/shop/paused').waitFor();
  await button('Pause').dblclick();
  await button('Resume').click();
  expect((await daemon.request('GET', '/v1/reconcile')).body.maps[0].paused).toBe(true);

  for (const search of ['CREATED web1 europe', 'salt/cloud/*/created Web1']) {
    await page.getByLabel('Search events').fill(search);
    await expect.poll(() => rows.allInnerTexts(), SOON).toEqual([expect.stringContaining('web1')]);
  }

  const proxyPage = { status: 500, contentType: 'text/html', body: '<h1>Oops</h1>' };
  await page.route('**/v1/events?*', (route) => route.fulfill(proxyPage));
  await page.route('**/v1/daemon', (route) => route.fulfill(proxyPage), { times: 1 });
  await page.reload();
  await button('Try again').click();
  await connection('reconnecting');
  await page.unrouteAll();
  await connection('live');
  await see('salt/cloud/web1/created');
});

test("an event links to its pause or stop, and a pass's event to nothing", async () => {
  const site = await openSite({
    files: { 'maps/shop.yml': shop(['web1']), cloud: 'reconcile: {shop: {interval: 3600}}' },
  });
  const daemon = await startDaemon(site);
  const { page, button, row, see, go, runStatus } = await signIn(browser, daemon);
  await go('Events');
  await row('cloudctl/run/', 'finished').waitFor();
  await daemon.request('POST', '/v1/reconcile/shop/pause', { body: {} });
  await row('shop/paused').click();
  await page
    .getByRole('complementary')
    .getByRole('link', { name: /^Pause .*shop/ })
    .click();
  await runStatus('succeeded');
  await go('Events');

  site.cloud.configure({
    faults: [{ method: 'instances.aggregatedList', status: 403, times: 99 }],
  });
  await daemon.request('POST', '/v1/reconcile/shop/resume', { body: {} });
  await row('shop/failed').click();
  await see('None is kept for this event');

  site.cloud.configure({ faults: [{ method: 'instances.stop', status: 403 }] });
  await daemon.request('POST', '/v1/machines/web1/stop', { body: {} });
  await row('web1/stopping').click();
  await page.getByRole('link', { name: 'Stop web1' }).click();
  await runStatus('failed');
  await page.getByRole('alert').waitFor();
  expect(await button('Retry').count()).toBe(0);
  await page.getByRole('link', { name: 'See the machine' }).click();
  await page.getByRole('heading', { name: 'web1' }).waitFor();
});

test("the map box's line numbers scroll with its text", async () => {
  const { page, go } = await signIn(browser, await startDaemon(await openSite()), PHONE);
  await go('Plan');
  const box = page.getByLabel('Map', { exact: true });
  const numbers = page.locator('.code-box pre');
  await box.fill('# a line\n'.repeat(99));
  await box.evaluate((field) => field.scrollTo(0, 900));
  await expect.poll(() => numbers.evaluate(({ scrollTop }) => scrollTop), SOON).toBe(900);
  expect((await numbers.innerText()).split('\n').at(-1)).toBe('100');
});
