/** One table of requests goes through the command line, `--server` and REST, each on a site of its own. */
import { expect, it } from 'vitest';
import { openSite, runCli } from '../support/cli.ts';
import { startDaemon } from '../support/daemon.ts';
import { scratchDirectory } from '../support/scratch.ts';

const MAPS = {
  'map.yml': 'node: [{a: {external_ip: front}}, old]',
  'more.yml': 'node: [a, broken, {needy: {requires: [broken]}}]',
  'bad.yml': 'nod: [a]\nnode:\n  - b\n  - b',
  'locked.yml': 'locked: [d]',
};

const WORLD = {
  files: {
    ...MAPS,
    cloud: 'enable_hard_maps: True\nenv: {driver: env}',
    'cloud.profiles.d/locked.conf':
      'locked: {extends: node, deploy: True, ssh_username: root, sudo_password: "sdb://env/UNSET"}',
  },
  given: { instances: [{ name: 'old', zone: 'europe-west4-a' }] },
  cloud: { faults: [{ method: 'instances.insert', name: 'broken', status: 403, times: 100 }] },
};

const map = (file, fields = {}) => ({ map: MAPS[file], ...fields });
const destroy = (fields) => ({ action: 'destroy', ...fields });

/**
 * Each row has the command, its input, its exit status, a text that it prints, and the body that asks
 * the same of POST /v1/runs. A listing has no body.
 */
const REQUESTS = [
  ['-m bad.yml', '', 2, 'bad.yml:1:', map('bad.yml')],
  ['-p nod a', '', 2, 'Did you mean', { profile: 'nod', names: ['a'] }],
  ['-Q -m map.yml', '', 0, 'Absent'],
  ['-m map.yml', 'n\n', 0, 'Proceed?', map('map.yml', { dry_run: true })],
  ['-m map.yml -P', 'y\n', 0, 'Already running.', map('map.yml', { parallel: true })],
  ['plan -m more.yml --out json', '', 0, '"create"', map('more.yml', { dry_run: true })],
  ['-m more.yml -y --out json', '', 1, '1 failed, 1 skipped', map('more.yml')],
  ['-p node a c --out yaml', '', 0, 'a already exists', { profile: 'node', names: ['a', 'c'] }],
  ['-Q --out json', '', 0, 'RUNNING'],
  ['-m map.yml -H', 'y\n', 0, "('gce', 'gce', 'c')", map('map.yml', { hard: true })],
  // Only a deploy needs the password, which is unset.
  ['-m locked.yml -y', '', 2, 'UNSET is unset', map('locked.yml')],
  ['-m locked.yml -y --no-deploy', '', 0, '1 created', map('locked.yml', { deploy: false })],
  ['-d -m locked.yml -y', '', 0, '1 destroyed', destroy(map('locked.yml'))],
  [
    '-d -m map.yml --max-destroy 1',
    '',
    2,
    'max-destroy',
    destroy(map('map.yml', { max_destroy: 1 })),
  ],
  [
    '-d a --release-addresses',
    'y\n',
    0,
    'Loses: machine a, boot disk a, address front (',
    destroy({ names: ['a'], release_addresses: true }),
  ],
  ['-d -m map.yml -y --out json', '', 0, '"old": true', destroy(map('map.yml'))],
  ['-d nobody', '', 0, 'No machines were found', destroy({ names: ['nobody'] })],
];

/** Drops what two runs never share: times, and the steps that are over between two looks. */
function comparable({ code, stdout, stderr }) {
  const steps = /^[\w-]+: (creating|destroying|reserving|releasing|waiting|working).*\n/gm;
  // GET /v1/machines carries no warnings about the daemon's files, which a local listing shows.
  const unsetPassword = /^.*warning: Unresolved sdb value\n.*\n/m;
  return {
    code,
    stdout: stdout.replaceAll(/\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)/g, 'TIME'),
    stderr: stderr
      .replaceAll(steps, '')
      .replace(unsetPassword, '')
      .replaceAll(/ in \d+\.\ds\./g, '.')
      .split('\n')
      .sort(),
  };
}

/** Gives the exit status that means the same as the daemon's answer. */
function exitStatusOf({ status, body }) {
  if (status !== 200) return { 422: 2 }[status];
  return body.status === 'failed' ? 1 : 0;
}

const outcomesOf = (runs) =>
  runs.map(({ action, status, parallel, counts }) => ({ action, status, parallel, counts }));

async function openDaemonSite() {
  const site = await openSite(WORLD);
  return { site, daemon: await startDaemon(site) };
}

it('gives each request the same result through every front end', { timeout: 300_000 }, async () => {
  const [local, remote, rest] = await Promise.all([
    openSite(WORLD),
    openDaemonSite(),
    openDaemonSite(),
  ]);
  const cwd = scratchDirectory(MAPS);
  const env = { CLOUDCTL_SERVER: remote.daemon.url, CLOUDCTL_TOKEN: remote.daemon.token };

  for (const [args, input, code, text, fields] of REQUESTS) {
    const body = { parallel: false, ...fields };
    const [here, there, answer] = await Promise.all([
      local.run(args, { input }),
      runCli(args, { cwd, env, input }),
      fields && rest.daemon.request('POST', '/v1/runs?wait', { body }),
    ]);
    expect(comparable(there), args).toEqual(comparable(here));
    expect(there.code, args).toBe(code);
    expect(there.stdout + there.stderr, args).toContain(text);
    if (answer) expect(exitStatusOf(answer), args).toBe(code);
    if (args.startsWith('plan')) expect(answer.body, args).toMatchObject(here.json());
    for (const { site } of [remote, rest]) {
      expect(site.instances(), args).toEqual(local.instances());
      expect(site.addresses(), args).toEqual(local.addresses());
    }
  }

  const history = outcomesOf((await local.run('runs --out json')).json());
  for (const { daemon } of [remote, rest]) {
    expect(outcomesOf((await daemon.request('GET', '/v1/runs')).body.runs)).toEqual(history);
  }
});
