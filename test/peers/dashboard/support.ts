import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

export const PHONE = { viewport: { width: 375, height: 720 }, hasTouch: true, isMobile: true };

export function launchBrowser() {
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((folder) => [join(folder, 'chromium'), join(folder, 'chromium-browser')])
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error('No chromium is on PATH. test/run installs it.');
  return chromium.launch({
    executablePath,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
}

/**
 * A new tab at the daemon's sign-in form. The test fails if the page throws, breaks its content
 * security policy, asks another host for anything, or puts the token in a URL.
 */
export async function openTab(browser, { url, token }, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options });
  page.setDefaultTimeout(60_000);
  const offences = [];
  const requests = [];
  page.on('pageerror', (error) => offences.push(error.message));
  page.on('request', (request) => requests.push(request.url()));
  await page.exposeFunction('reportViolation', (directive) => offences.push(directive));
  await page.addInitScript(() =>
    addEventListener('securitypolicyviolation', (event) =>
      globalThis.reportViolation(event.violatedDirective),
    ),
  );
  onTestFinished(async () => {
    await page.close();
    const strays = requests.filter((one) => !one.startsWith(`${url}/`) || one.includes(token));
    expect([...offences, ...strays]).toEqual([]);
  });
  await page.goto(url);

  const button = (name) => page.getByRole('button', { name, exact: true });
  return {
    page,
    offences,
    button,
    rows: page.locator('[role=rowgroup] [role=row]'),
    row: (...texts) =>
      texts.reduce((rows, hasText) => rows.filter({ hasText }), page.getByRole('row')),
    see: (text) => page.getByText(text).first().waitFor(),
    go: (name) => page.getByRole('navigation').getByRole('link', { name }).click(),
    connection: (state) => page.getByLabel('Connection').getByText(state).waitFor(),
    runStatus: (status) => page.getByLabel('Run status').getByText(status).waitFor(),
    plan: async (map) => {
      await page.getByLabel('Map', { exact: true }).fill(map);
      await button('Show plan').click();
    },
  };
}

export async function signIn(browser, daemon, options) {
  const tab = await openTab(browser, daemon, options);
  await tab.page.getByLabel('Token').fill(daemon.token);
  await tab.page.keyboard.press('Enter');
  await tab.connection('live');
  return tab;
}

/** Resolves to the text of each cell that does not show all of it. */
export const cutCells = (page) =>
  page.$$eval('.rows .cell', (cells) =>
    cells
      .filter((cell) => {
        const [own, row] = [cell, cell.parentElement].map((one) => one.getBoundingClientRect());
        return cell.scrollHeight > cell.clientHeight + 1 || own.bottom > row.bottom + 1;
      })
      .map((cell) => cell.textContent),
  );
