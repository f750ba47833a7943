/** Records what this release offers and stores, for every later one to be held to. */
import { existsSync, readFileSync } from 'node:fs';
import { userInfo, hostname } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT } from '../support/cli.ts';
import { writeFiles } from '../support/scratch.ts';
import { openRehearsal } from './rehearsal.ts';
import { currentSurface } from './surface.ts';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const folder = join(import.meta.dirname, 'recorded', version);

const FILES = {
  cloud: 'reconcile:\n  site: {}\n',
  'providers/clouds.yml': `
gce: { driver: gce, project: my-project }
pve: { driver: proxmox, url: pve1.example.com, user: cloudctl@pve }
`,
  'profiles/machines.yml': `
gce: { provider: gce, location: europe-west4-a, image: debian-12, size: e2-micro, deploy: false }
pve: { provider: pve, technology: qemu, host: pve1, clone: true, clone_from: 9000, deploy: false }
`,
  'maps/site.yml': `
# cloudctl-map: site
gce:
  - web: { external_ip: web }
  - idle: { delete_address: true }
pve: [db]
`,
  'maps/killed.yml': `
# cloudctl-map: killed
gce:
  - first: { external_ip: first }
  - second:
      metadata:
        first: \${cloudctl:first.private_ip}
        db-password: sealed-in-the-store
pve:
  - third: { requires: [second] }
`,
};

/** One record a line, so that a change can be read. */
function asText(parts) {
  const linesOf = (items) => items.map((item) => JSON.stringify(item)).join(',\n');
  const fields = Object.entries(parts).map(([name, part]) => {
    const text = Array.isArray(part) ? `[\n${linesOf(part)}\n]` : JSON.stringify(part);
    return `"${name}": ${text}`;
  });
  return `{\n${fields.join(',\n')}\n}\n`;
}

it(`records release ${version}`, async () => {
  expect(existsSync(folder), 'A release is recorded once. Raise the version.').toBe(false);
  const site = await openRehearsal(FILES);
  const { stdout: token } = await site.succeed('token create ci --role provision');
  await site.succeed('-m maps/site.yml -P -y');
  await site.succeed('-a stop idle -y');
  await site.succeed('reconcile pause site');
  const [{ id }] = (await site.succeed('runs --out json')).json();
  const finishedRun = (await site.succeed(`runs ${id} --out json`)).json();

  const killed = site.spawn('-m maps/killed.yml -P -y');
  await killed.waitFor('stderr', /first: creating/);
  killed.child.kill('SIGKILL');
  await killed.finished;

  const store = asText({ files: FILES, token: token.trim(), finishedRun, ...(await site.save()) });
  writeFiles(folder, {
    'store.json': store.replaceAll(`${userInfo().username}@${hostname()}`, 'user@host'),
    'surface.txt': `${(await currentSurface()).join('\n')}\n`,
  });
});
