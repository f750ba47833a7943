/**
 * Each value that is planted here is a canary, whose first word says who may see it: `secret` nobody
 * but the cloud, `confidential` operators and the store, and `printed` the same.
 */
import { once } from 'node:events';
import { readFileSync, utimesSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { DEFAULT_LOGIN } from '../../src/emulator/proxmox/options.ts';
import { startProxmoxEmulator } from '../../src/emulator/proxmox/server.ts';
import { openDeploySite } from '../engine/deploy/support.ts';
import { openRehearsal } from '../releases/rehearsal.ts';
import { eventually, subscribe, subscribeByWebSocket } from '../server/streams/support.ts';
import { BACKENDS, ROOT } from '../support/cli.ts';
import { makeToken, startDaemon } from '../support/daemon.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { storedBytes } from '../support/stored.ts';

const canariesIn = (text) => [...new Set(text.match(/(?:secret|confidential|printed)0\w+/gi))];
const secretsIn = (text) => canariesIn(text).filter((canary) => /^secret/i.test(canary));

const VARIABLES = 'label exlabel tag metadata subnet env grain hostvar description user guesttag';
const environment = (suffix = '') =>
  Object.fromEntries(VARIABLES.split(' ').map((name) => [name, `secret0${name}${suffix}`]));
const sdb = (name) => `sdb://env/${name}`;

const PROFILES = {
  web: {
    extends: 'node',
    deploy: false,
    subnetwork: sdb('subnet'),
    labels: { team: sdb('label'), 'api-token': 'secret0namedlabel', role: 'web' },
    ex_labels: { owner: sdb('exlabel') },
    tags: ['open', sdb('tag')],
    metadata: { motto: sdb('metadata'), 'startup-script': 'confidential0script' },
    host_vars: { site: sdb('hostvar') },
  },
  literal: { extends: 'node', deploy: false, metadata: '{"wireguard": "confidential0literal"}' },
  broken: {
    extends: 'node',
    script: 'fail',
    script_args: 'confidential0args',
    script_env: { PLAIN: 'confidential0env', LOOKED_UP: sdb('env') },
    grains: { team: sdb('grain') },
  },
  guest: {
    provider: 'pve',
    host: 'pve1',
    technology: 'qemu',
    clone: true,
    clone_from: 9000,
    deploy: false,
    description: sdb('description'),
    ciuser: sdb('user'),
    cipassword: 'secret0guestpassword',
    tags: [sdb('guesttag')],
  },
};

const mapWith = (note) => `# cloudctl-map: site
web:
  - web1:
      metadata: {note: ${note}, copied: "run {{ opts.profiles.guest.ciuser }} now"}
literal:
  - web2: {metadata: '{"peer": "\${cloudctl:web1.labels.team}", "psk": "secret0inmap"}'}
  - refused: {metadata: {note: confidential0quoted, copy: "{{ opts.profiles.web.labels.team }}"}}
broken: [undeployed]
guest: [guest1]
`;

/** Gathers whatever is sent to a server of the test's own. */
async function listen(server, ...address) {
  const sockets = [];
  const heard = { text: '' };
  server.on('connection', (socket) => {
    sockets.push(socket);
    socket.on('data', (chunk) => (heard.text += chunk.toString('latin1')));
  });
  await once(server.listen(...address), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return Object.assign(heard, { port: server.address().port });
}

async function openPlantedSite(backend) {
  const { user, password } = DEFAULT_LOGIN;
  const proxmox = await startProxmoxEmulator();
  onTestFinished(() => proxmox.close());
  const sockDir = scratchDirectory();
  const bus = await listen(createServer(), join(sockDir, 'master_event_pull.ipc'));
  // A daemon holds events back from a master that has only just started.
  utimesSync(join(sockDir, 'master_event_pull.ipc'), 0, 0);
  const receiver = createHttpServer((request, reply) =>
    request.resume().on('end', () => reply.end()),
  );
  const hook = await listen(receiver, 0, '127.0.0.1');

  const message = "Invalid value: 'confidential0quoted', beside secret0label.";
  const site = await openDeploySite({
    backend,
    cloud: {
      consoleText: 'printed0console secret0metadata secret0inmap\n',
      faults: [{ method: 'instances.insert', name: 'refused', status: 400, message }],
      subnetworks: [
        { project: 'demo', region: 'europe-west4', network: 'vpc', name: 'secret0subnet' },
      ],
    },
    main: {
      env: { driver: 'env' },
      sock_dir: sockDir,
      filter_events: { creating: { keys: ['metadata', 'script_env', 'script_args', 'labels'] } },
      webhooks: {
        all: { url: `http://127.0.0.1:${hook.port}/`, secret: `whsec_${'a2tr'.repeat(8)}` },
      },
    },
    files: {
      'providers/pve.yml': JSON.stringify({
        pve: { driver: 'proxmox', url: proxmox.url, user, password },
      }),
      'profiles/planted.yml': JSON.stringify(PROFILES),
      'cloud.deploy.d/fail.sh': '#!/bin/sh\necho "$1 $PLAIN $LOOKED_UP printed0pillar"; exit 3\n',
      'maps/site.yml': mapWith('confidential0first'),
    },
  });
  return { site, bus, hook };
}

/** What each GET route of the OpenAPI document answers, for every name that may fit it. */
async function walk(daemon, token, names) {
  const get = (path) => daemon.request('GET', path, { token });
  const { runs } = (await get('/v1/runs')).body;
  const streams = ['/events', '/v1/events/ws'];
  const queries = {
    '/v1/events': ['?follow=false'],
    '/v1/inventory': ['', '?map=site', '?format=yaml', '?format=ini'],
  };
  const answers = {};
  for (const [route, methods] of Object.entries((await get('/openapi.json')).body.paths)) {
    if (!methods.get || streams.includes(route)) continue;
    const fillers = route.includes('{id}') ? runs.map(({ id }) => id) : names;
    const kinds = methods.get.parameters?.find((one) => one.in === 'path' && one.schema.enum);
    const forms = kinds?.schema.enum.map((kind) => route.replace(`{${kinds.name}}`, kind));
    for (const form of forms ?? [route]) {
      const paths = new Set(fillers.map((filler) => form.replace(/\{\w+\}/, filler)));
      const statuses = [];
      for (const path of [...paths].flatMap((one) =>
        (queries[route] ?? ['']).map((q) => one + q),
      )) {
        const { status, text } = await get(path);
        statuses.push(status);
        answers[path] = text;
      }
      // A route that only ever refused would prove nothing, unless it gives what a machine printed.
      if (!route.includes('reconcile/')) {
        expect(statuses, form).toContain(/\/(?:logs|console)$/.test(route) ? 403 : 200);
      }
    }
  }
  for (const body of [
    { fun: 'cloud.full_query' },
    { fun: 'cloud.action', func: 'show_instance', instances: names },
  ]) {
    const answer = await daemon.request('POST', '/run', {
      token,
      body: { client: 'runner', ...body },
    });
    expect(answer.status, answer.text).toBe(200);
    answers[body.fun] = answer.text;
  }
  return answers;
}

/** What an admin gets from the drivers themselves, by REST and by salt-api. */
async function askDrivers(daemon) {
  const answers = {};
  const ask = async (method, path, body) => {
    const { status, text } = await daemon.request(method, path, { body });
    expect([status, text.includes('"Error"')], text).toEqual([200, false]);
    answers[`${path} ${JSON.stringify(body)}`] = text;
  };
  const salt = (kwarg) => ask('POST', '/run', { client: 'runner', fun: 'cloud.action', kwarg });
  for (const { provider, func, ...args } of [
    { provider: 'gce', func: 'list_nodes_full' },
    { provider: 'pve', func: 'list_nodes_full' },
    { provider: 'gce', func: 'show_instance', name: 'web2' },
    { provider: 'pve', func: 'show_instance', name: 'guest1' },
    { provider: 'gce', func: 'show_subnetwork', name: 'secret0subnet', region: 'europe-west4' },
    { provider: 'gce', func: 'show_disk', disk_name: 'web1' },
  ]) {
    await ask('POST', `/v1/providers/${provider}/functions/${func}`, { args });
    await salt({ provider, func, ...args });
  }
  await ask('POST', '/v1/machines/web1/actions/show_disk', {});
  await salt({ instance: 'web1', func: 'show_disk' });
  return answers;
}

function expectNone(find, texts) {
  const leaks = Object.entries(texts).map(([where, text]) => [where, find(text)]);
  expect.soft(leaks.filter(([, canaries]) => canaries.length > 0)).toEqual([]);
}

it.each(BACKENDS)('shows each value only to those who may see it, on %s', async (backend) => {
  const { site, bus, hook } = await openPlantedSite(backend);
  const env = environment();
  const token = await makeToken(site, 'reader', 'read');
  const provisioner = await makeToken(site, 'ci', 'provision');
  const daemon = await startDaemon(site, { env });
  const saltStream = await subscribe(daemon, '', { path: '/events', token });
  const webSocket = await subscribeByWebSocket(daemon, '', { token });
  const logFile = join(scratchDirectory(), 'log');
  const cloudctl = async (line, variables = env) => {
    const { stdout, stderr } = await site.run(line, { env: variables });
    return stdout + stderr;
  };

  const created = await cloudctl(
    `-m maps/site.yml -P -y --out json --log-file ${logFile} --log-file-level debug`,
  );
  expect(created).toContain('3 created, 2 failed');
  site.write({ 'maps/site.yml': mapWith('confidential0second') });
  const drifted = await daemon.request('GET', '/v1/maps/site/plan', { token });
  expect(drifted.text).toContain('metadata.note');
  const updated = await daemon.request('POST', '/v1/runs?wait', {
    body: { map_name: 'site', update: true },
  });
  expect(updated.body.machines.web1.changes).toEqual(['metadata.note']);
  const sent = JSON.stringify(site.cloud.snapshot().instances);
  for (const name of 'exlabel inmap label metadata namedlabel subnet tag user'.split(' ')) {
    expect(sent).toContain(`secret0${name}`);
  }

  const operator = {
    created,
    updated: updated.text,
    remote: await cloudctl(`-p broken remote --server ${daemon.url} --log-file ${logFile}`, {
      CLOUDCTL_TOKEN: daemon.token,
    }),
    logs: await cloudctl('logs undeployed'),
  };
  for (const [where, text] of Object.entries(operator)) {
    expect(text, where).toContain('confidential0args confidential0env [redacted] printed0pillar');
  }

  const names = [
    'site',
    'gce',
    'pve',
    ...Object.keys(PROFILES),
    'web1',
    'web2',
    'refused',
    'undeployed',
    'guest1',
  ];
  const answers = await walk(daemon, token, names);
  const listeners = () => ({
    bus: bus.text,
    webhook: hook.text,
    saltStream: saltStream.text,
    webSocket: JSON.stringify(webSocket.events),
  });
  await eventually(() => {
    for (const text of Object.values(listeners())) expect(text).toContain('cloud/remote/failed');
  });
  const logs = { logFile: readFileSync(logFile, 'utf8'), daemonLog: JSON.stringify(daemon.log()) };
  for (const text of Object.values(logs)) expect(text).toContain('exited with status 3');
  expectNone(canariesIn, { ...answers, ...listeners(), ...logs, drifted: drifted.text });
  expectNone(secretsIn, await askDrivers(daemon));
  const booted = await daemon.request('GET', '/v1/machines/web2/console', { token: provisioner });
  expect(booted.body.text).toContain('printed0console [redacted] [redacted]');
  const stored = await storedBytes(site);
  expect(stored).toContain('printed0pillar');
  expectNone(secretsIn, { ...operator, stored });

  expect(JSON.parse(answers['/v1/profiles/literal']).settings).toMatchObject({
    metadata: { wireguard: '[redacted]' },
  });
  expect(JSON.parse(answers['/v1/machines/web1']).extra).toMatchObject({
    labels: { team: '[redacted]', role: 'web' },
    tags: expect.arrayContaining(['open']),
  });
  expect(answers['/v1/events?follow=false']).toContain('"PLAIN":"[redacted]"');
});

it('hides a key from sdb whose variable is unset or has been rotated', async () => {
  const { site } = await openPlantedSite('local');
  site.write({ 'maps/site.yml': 'web: [web1]\nguest: [guest1]' });
  expect((await site.run('-m maps/site.yml -P -y', { env: environment() })).code).toBe(0);

  const rotated = { ...environment('new'), subnet: 'secret0subnet' };
  const shown = {};
  for (const [state, env] of Object.entries({ unset: { hostvar: 'x' }, rotated })) {
    for (const line of ['-F', '-a show_instance web1 guest1 -y', 'inventory']) {
      const { code, stdout, stderr } = await site.run(line, { env });
      expect([code, stdout], stderr).toEqual([0, expect.stringContaining('confidential0script')]);
      shown[`${line}, ${state}`] = stdout + stderr;
    }
  }
  shown.plan = (await site.run('plan -m maps/site.yml', { env: rotated })).stdout;
  expect(shown.plan).toMatch(/labels\.team.*ciuser/s);
  expectNone(secretsIn, shown);
});

it('shows a read token nothing that 0.1.0 stored in clear', async () => {
  const saved = JSON.parse(readFileSync(join(ROOT, 'test/releases/recorded/0.1.0/store.json')));
  const progressOf = (name) =>
    saved.records.find(({ table, key }) => table.endsWith('/progress') && key === name).value;
  const error = 'The deploy script exited with status 3. The output ended with:\nprinted0pillar';
  const { machine } = progressOf('web');
  machine.extra.metadata.items.push({ key: 'startup-script', value: 'confidential0script' });
  machine.extra.labels.team = 'secret0label';
  Object.assign(progressOf('idle'), { failure: { kind: 'deploy', message: error } });
  saved.events.push(
    { tag: 'salt/cloud/idle/failed', data: { error } },
    {
      tag: 'cloudctl/machine/web/playbook',
      data: { status: 'failed', task: 'Apply', error: 'printed0task' },
    },
    {
      tag: 'cloudctl/playbook/site/finished',
      data: { error: 'ansible-playbook ended with status 4.\nprinted0ansible' },
    },
    { tag: 'salt/cloud/web/creating', data: { script_env: { PLAIN: 'confidential0env' } } },
  );
  const site = await openRehearsal({
    ...saved.files,
    cloud: `${saved.files.cloud}env: {driver: env}\nlabels: {team: sdb://env/label}`,
  });
  await site.restore(saved);
  const daemon = await startDaemon(site, { env: environment('new') });
  const token = (await site.succeed('token create reader --role read')).stdout.trim();

  expectNone(canariesIn, await walk(daemon, token, ['site', 'gce', 'web', 'idle']));
  const { text } = await daemon.request('GET', `/v1/runs/${saved.finishedRun.id}`);
  expect(canariesIn(text)).toEqual(['confidential0script', 'printed0pillar']);
});
