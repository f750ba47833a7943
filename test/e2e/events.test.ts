import { describe, expect, it } from 'vitest';
import { BACKENDS, openSite, parseLines, runCli } from '../support/cli.ts';
import { runPython } from '../support/python.ts';

const UNPACK = `
import json, msgpack, sys
json.dump(list(msgpack.Unpacker(sys.stdin.buffer)), sys.stdout)
`;

const tagsOf = (events) => events.map(({ tag }) => tag);

describe.each(BACKENDS)('on %s', (backend) => {
  it('tells a whole run, as JSON and as msgpack that Python reads', async () => {
    const files = { 'map.yml': 'node:\n  - a: {external_ip: door}\n  - b: {size: n1-standard-3}' };
    const site = await openSite({ backend, files });
    const nodes = (await site.run('-m map.yml -P -y --out json')).json();
    const events = await site.events();

    const { run } = events[0].data;
    expect(events[0].tag).toBe(`cloudctl/run/${run}/started`);
    expect(events.at(-1)).toMatchObject({
      tag: `cloudctl/run/${run}/finished`,
      data: { status: 'failed' },
    });
    const dataOf = (tag) => events.find((event) => event.tag === tag).data;
    expect(dataOf('salt/cloud/a/created')).toMatchObject({ run, public_ips: nodes.a.public_ips });
    expect(dataOf('salt/cloud/b/failed')).toMatchObject({ run, error: nodes.b.Error });

    const { bytes } = await site.run('events --out msgpack');
    expect(JSON.parse(await runPython(['-c', UNPACK], { input: bytes }))).toEqual(events);
    expect(await site.events('--from', events[2].id)).toEqual(events.slice(3));
    expect(tagsOf(await site.events('--tag', '*/address/*'))).toEqual([
      'salt/cloud/address/creating',
      'salt/cloud/address/created',
    ]);
    expect(await site.run('events --from yesterday')).toMatchObject({ code: 2, stdout: '' });
  });

  it('follows only what comes next, unless told where to start', async () => {
    const site = await openSite({ backend });
    const fromStart = site.spawn('events --follow --from start --tag */created');
    await site.run('-p node early');
    const next = site.spawn('events --follow --tag */created');
    await next.waitFor('stderr', /Waiting for new events/);
    await site.run('-p node late');

    const tagsSeenBy = async (follower) => {
      await follower.waitFor('stdout', /late\/created.*\n/);
      follower.child.kill('SIGINT');
      const { code, stdout } = await follower.finished;
      expect(code).toBe(130);
      return tagsOf(parseLines(stdout));
    };
    expect(await tagsSeenBy(next)).toEqual(['salt/cloud/late/created']);
    expect(await tagsSeenBy(fromStart)).toEqual([
      'salt/cloud/early/created',
      'salt/cloud/late/created',
    ]);
  });
});

it('gives notice when retention has passed the cursor', async () => {
  const site = await openSite();
  await site.run('-p node a');
  const [first] = await site.events();
  site.write({ cloud: 'history_events: 2' });
  await site.run('-p node b');

  const { code, stdout, stderr } = await site.run(`events --from ${first.id}`);
  expect(code).toBe(0);
  expect(stderr).toContain('no longer kept');
  expect(tagsOf(parseLines(stdout)).at(-1)).toMatch(/finished$/);
});

it('needs no provider', async () => {
  expect(await runCli('events')).toMatchObject({ code: 0, stdout: '', stderr: '' });
});
