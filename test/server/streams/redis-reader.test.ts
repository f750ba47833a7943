import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openSite, ROOT } from '../../support/cli.ts';
import { PYTHON } from '../../support/python.ts';
import { eventually, openLog } from './support.ts';

const [, READER] = /```python\n(.*?)```/s.exec(
  readFileSync(join(ROOT, 'docs/reference/streams.md'), 'utf8'),
);

function startReader({ redis }, ...args) {
  const env = { CLOUDCTL_REDIS_URL: redis.url };
  const python = spawn(PYTHON, ['-c', READER, ...args], { env });
  onTestFinished(() => void python.kill());
  let output = '';
  for (const stream of [python.stdout, python.stderr]) {
    stream.on('data', (chunk) => (output += chunk));
  }
  return () => output.trimEnd().split('\n');
}

test("the manual's ten lines of Python follow the Redis Stream, and resume", async () => {
  expect(READER.trimEnd().split('\n')).toHaveLength(10);
  const site = await openSite({ backend: 'redis' });
  const live = startReader(site);
  await site.run('-p node web1');

  const events = await (await openLog(site)).all();
  const lines = events.map(({ id, tag, data }) => `${id} ${tag} ${data.event as string}`);
  expect(lines.join('\n')).toContain('salt/cloud/web1/created created instance');
  await eventually(() => expect(live()).toEqual(lines));
  const resumed = startReader(site, events[1].id);
  await eventually(() => expect(resumed()).toEqual(lines.slice(2)));
});
