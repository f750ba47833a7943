import { describe, expect, it } from 'vitest';
import { record, STORIES } from './recording.ts';
import { shapesOf } from './shapes.ts';

function callLine({ method, url, status }) {
  const path = decodeURIComponent(new URL(url).pathname)
    .replace(/^\/(compute\/v1\/projects\/demo|api2\/json)/, '')
    .replace(/\/(operations|tasks)\/[^/]+/, '/$1/*');
  return `${status} ${method} ${path}`;
}

const eventLine = ({ tag }) => `  > ${tag.replace(/run\/[^/]+/, 'run/*')}`;

const isRead = (line) => / GET |\/wait$/.test(line);

/** Writes and events come in order. Reads, most of which are polls, are counted at the end. */
function asText(entries) {
  const lines = entries.flatMap(({ call, change }) =>
    call ? callLine(call) : (change.events ?? []).map(eventLine),
  );
  const counts = new Map();
  for (const line of lines.filter(isRead).sort()) counts.set(line, (counts.get(line) ?? 0) + 1);
  const reads = [...counts].map(([line, count]) => `${line} x${count}`);
  return [...lines.filter((line) => !isRead(line)), '', ...reads, ''].join('\n');
}

describe.each(['gce', 'proxmox'])('on %s', (cloud) => {
  it('makes the same calls, fires the same events and stores the same shapes', async () => {
    const writes = [];
    for (const { name, platform, seeds } of STORIES.filter((one) => one.name.startsWith(cloud))) {
      for (const seed of seeds) {
        const entries = await record(platform, seed);
        writes.push(...entries.flatMap(({ change }) => change?.writes ?? []));
        await expect
          .soft(asText(entries))
          .toMatchFileSnapshot(`snapshots/calls/${name}-${seed}.txt`);
      }
    }
    await expect(shapesOf(writes)).toMatchFileSnapshot(`snapshots/records/${cloud}.txt`);
  });
});
