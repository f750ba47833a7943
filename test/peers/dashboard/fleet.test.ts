import { afterAll, beforeAll, expect, test } from 'vitest';
import { openSite } from '../../support/cli.ts';
import { makeToken, startDaemon } from '../../support/daemon.ts';
import { cutCells, launchBrowser, PHONE, signIn } from './support.ts';

const SOON = { timeout: 60_000 };

let browser;
beforeAll(async () => (browser = await launchBrowser()));
afterAll(() => browser?.close());

const shop = (machines) => `# cloudctl-map: shop\nnode: ${JSON.stringify(machines)}\n`;

/** A signed-in tab of a daemon whose map `shop` has been made. */
async function openShop(machines, files = {}) {
  const site = await openSite({ files: { 'maps/shop.yml': shop(machines), ...files } });
  const token = await makeToken(site, 'ops', 'provision');
  const daemon = await startDaemon(site);
  await daemon.request('POST', '/v1/runs?wait', { body: { map_name: 'shop' } });
  const tab = await signIn(browser, { ...daemon, token });
  const dialog = tab.page.getByRole('dialog');
  async function confirm(verb, phrase) {
    if (phrase) await dialog.getByLabel('to go ahead').fill(phrase);
    await dialog.getByRole('button', { name: verb }).click();
  }
  return { ...tab, site, daemon, dialog, confirm, panel: tab.page.getByRole('complementary') };
}

test('machines that a cloud cannot list stay, marked stale, until it answers again', async () => {
  const tab = await openShop({ web1: {}, db: { location: 'europe-west4-b' } });
  const { site, page, panel, button, row, see } = tab;
  await row('web1', 'running').click();

  site.cloud.configure({ unreachableZones: ['europe-west4-a'] });
  await button('Refresh').click();
  await row('web1', 'stale').waitFor();
  await page.reload();
  await row('web1', 'stale', /Last seen running \(\d\d:\d\d:\d\d\)/).waitFor();
  await row('db', 'running').waitFor();
  await see('2 machines known, and maybe more');
  await panel.getByText(/last seen running on .* no answer from europe-west4-a/).waitFor();

  site.cloud.configure({ unreachableZones: [] });
  await row('web1', 'stale').waitFor({ state: 'detached' });

  site.cloud.configure({ faults: [{ method: 'instances.aggregatedList', hang: true }] });
  await page.reload();
  await see('has not answered its listing yet');
  expect(await row('stale').count()).toBe(2);
  await button('Refresh').click();
  await expect.poll(() => row('stale').count(), SOON).toBe(0);
});

test('a reconciled machine that is deleted is missing, being made, and running', async () => {
  const tab = await openShop({ web1: {} }, { cloud: 'reconcile: {shop: {interval: 3600}}' });
  const { site, daemon, panel, button, row } = tab;
  await row('web1', 'running').click();
  await daemon.request('POST', '/v1/reconcile/shop/pause');
  await daemon.request('DELETE', '/v1/machines/web1?wait');
  await row('web1', 'missing').waitFor();

  site.cloud.configure({ timings: { instanceMs: 5000 } });
  await button('Resume').click();
  await row('web1', 'being made', /Found missing \(\d\d:/).waitFor();
  await panel.getByRole('link', { name: 'See its steps' }).waitFor();
  await row('web1', 'running').waitFor();
  await panel.getByText(site.cloud.snapshot().instances[0].id).waitFor();
  expect(await panel.innerText()).not.toMatch(/is listed|missing/);
});

test('a stop shows in its row while it goes on and when it fails, whatever is open', async () => {
  const tab = await openShop({ web1: {}, web2: {} });
  const { site, daemon, page, panel, button, row, confirm } = tab;
  const fault = { method: 'instances.stop', name: 'web1', operationError: 'UNSUPPORTED_OPERATION' };
  site.cloud.configure({ timings: { deleteMs: 4000 }, faults: [{ ...fault, message: 'Stuck.' }] });

  await row('web1').click();
  await button('Stop').click();
  await confirm('Stop');
  await row('web2').click();
  await row('web1', 'running', 'The stop failed', 'Stuck.').waitFor();
  await page.reload();
  await row('web1', 'The stop failed').waitFor();

  const stopping = daemon.request('POST', '/v1/machines/web2/stop');
  await row('web2', 'stopping').waitFor();
  await stopping;
  await row('web2', 'stopped').waitFor();
  await button('Start').click();
  await row('web2', 'running').waitFor();
  await daemon.request('POST', '/v1/machines/web2/stop');
  await row('web2', 'stopped').waitFor();
  expect(await panel.innerText()).not.toContain('is done');

  await panel.getByText('All that the cloud says').click();
  await panel.locator('pre', { hasText: 'TERMINATED' }).waitFor();
});

test('a long reason is whole in its row, on a phone too, and the other rows stay low', async () => {
  const { site, daemon, page, panel, row } = await openShop({ web1: {}, web2: {} });
  const message = `The resource 'projects/demo/zones/europe-west4-a/instances/web1' is busy. `;
  const fault = { method: 'instances.stop', operationError: 'UNSUPPORTED_OPERATION' };
  site.cloud.configure({ faults: [{ ...fault, message: message.repeat(4) }] });
  await row('web1').click();
  await daemon.request('POST', '/v1/machines/web1/stop');
  await row('web1', 'The stop failed').waitFor();
  await panel.getByText('failed by').waitFor();
  await page.goBack();

  for (const width of [1280, 900, 375]) {
    await page.setViewportSize({ width, height: 720 });
    await expect.poll(() => cutCells(page), SOON).toEqual([]);
    expect((await row('web2').boundingBox()).height).toBeLessThanOrEqual(44);
  }
});

test('a team works with its own machines and sees no others', async () => {
  const site = await openSite({ files: { 'maps/shop.yml': shop(['prod1']) } });
  const team = await makeToken(site, 'staging', 'provision', { scope: { maps: ['stage-*'] } });
  const daemon = await startDaemon(site);
  await daemon.request('POST', '/v1/runs?wait', { body: { map_name: 'shop' } });
  const tab = await signIn(browser, { ...daemon, token: team });
  const { page, button, row, see, go, plan, runStatus } = tab;
  const confirm = (name) => page.getByRole('dialog').getByRole('button', { name }).click();
  await see('staging · provision · stage-*');

  await go('Plan');
  await plan('# cloudctl-map: stage-a\nnode: [stage1]');
  await button('Run this plan').click();
  await runStatus('succeeded');
  await go('Fleet');
  await row('stage1', 'running').click();
  await button('Stop').click();
  await confirm('Stop');
  await row('stage1', 'stopped').waitFor();
  for (const [name, text] of Object.entries({
    Runs: 'stage-a',
    Events: 'stage1',
    Fleet: 'stage1',
  })) {
    await go(name);
    await row(text).first().waitFor();
    expect(await page.getByRole('main').textContent()).not.toMatch(/prod1|shop/);
  }

  await row('stage1').click();
  await button('Destroy').click();
  await page.getByLabel('to go ahead').fill('destroy 1');
  await confirm('Destroy');
  await page.getByRole('heading', { name: 'Destroy stage1', exact: true }).waitFor();
  await runStatus('succeeded');
  expect(site.instances()).toEqual(['prod1']);
});

test('a machine is destroyed and a map torn down, and each question promises only what happens', async () => {
  const webs = Array.from({ length: 32 }, (_, index) => `web${index + 1}`);
  const machines = {
    ...Object.fromEntries(webs.map((name) => [name, { external_ip: 'None' }])),
    cold: {},
    front: { external_ip: 'door' },
    vault: { deletion_protection: true },
  };
  const tab = await openShop(machines);
  const { site, daemon, page, dialog, button, row, see, go, confirm, runStatus } = tab;
  await daemon.request('POST', '/v1/machines/cold/stop');

  const resized = { size: 'e2-small' };
  site.write({
    'maps/shop.yml': shop({ ...machines, cold: resized, front: { ...machines.front, ...resized } }),
  });
  await go('Plan');
  await page.getByLabel('Source').selectOption('shop.yml');
  await page.getByRole('checkbox', { name: /^Update/ }).check();
  await button('Show plan').click();
  await button('Run this plan').click();
  await see('Changed while it is stopped: cold');
  await dialog.getByText('Stopped, changed and started: front', { exact: true }).waitFor();
  await confirm('Go back');

  await go('Fleet');
  await row('vault').click();
  await button('Destroy').click();
  await see('It cannot be destroyed. It has deletion protection');
  await row('cold').click();
  await button('Destroy').click();
  await see('cold loses machine cold, boot disk cold');
  await confirm('Destroy', 'destroy 1');
  await runStatus('succeeded');
  expect(site.instances()).not.toContain('cold');

  await go('Plan');
  await page.getByLabel('Tear down').check();
  await page.getByLabel('Release addresses').check();
  await button('Show plan').click();
  await row('destroy', 'boot disk web10').waitFor();
  await page.setViewportSize(PHONE.viewport);
  await row('destroy', 'Loses: machine web1, boot disk web1').waitFor();
  await button('Run this plan').click();
  await see(`Destroyed for good: ${webs.join(', ')}, front`);
  await see('Left as it is: vault. It has deletion protection');
  await see(/front loses .*address door/);
  await confirm('Destroy', 'destroy 33');
  await runStatus('failed');
  expect([site.instances(), site.addresses()]).toEqual([['vault'], []]);
});
