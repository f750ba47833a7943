import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { exits, until } from '../../e2e/fleet.ts';
import { openSite, ROOT } from '../../support/cli.ts';
import { hasAccounts, startSshd } from '../../support/sshd.ts';
import { startMirror } from '../salt/support/mirror.ts';
import { hasKubernetes, machineMap, startCluster } from './support/cluster.ts';
import { imagePackages, openPod } from './support/pod.ts';
import { project } from './support/volume.ts';

const GUIDE = readFileSync(join(ROOT, 'docs/guides/kubernetes.md'), 'utf8');

it('the image installs the programs that a playbook and the entry point run', () => {
  expect(imagePackages()).toEqual(
    expect.arrayContaining(['ansible', 'ca-certificates', 'openssh-client', 'sshpass', 'tini']),
  );
});

describe.skipIf(!hasKubernetes || !hasAccounts)('laid out as the shipped pod (needs root)', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster?.stop());

  /** Starts the daemon on the shipped ConfigMap, whose provider is turned to an emulator. */
  async function startPod(secrets = {}) {
    const site = await openSite();
    const { data } = JSON.parse(
      await cluster.kubectl('get -n cloudctl configmap/cloudctl -o json'),
    );
    const provider = data['cloud.providers'].replace('my-project', 'demo');
    const config = { ...data, 'cloud.providers': `${provider}  api_endpoint: ${site.cloudUrl}\n` };
    const key = readFileSync(join(dirname(site.stateDir), 'key.json'));
    const files = { 'key.json': key, ...secrets };
    const pod = await openPod(cluster, { cloudctl: config, 'cloudctl-files': files });
    await pod.start().waitFor('stdout', /listening/);
    return { site, pod, config };
  }

  it('the daemon answers its probes, and the commands of the guide do what it says', async () => {
    const { site, pod } = await startPod();
    const { startupProbe, livenessProbe, readinessProbe } = pod.container;
    for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
      expect((await fetch(pod.url + httpGet.path)).status).toBe(200);
    }

    const [, manifest] = /^# shop.yml\n([^`]*)/m.exec(GUIDE);
    const commands = GUIDE.match(
      /(?<=^kubectl )(apply -f shop|wait|get|patch|delete|.* exec ).*/gm,
    );
    const printed = [];
    for (const command of commands) {
      const words = command.replace('shop.yml', '-').replaceAll("'", '').split(' ');
      if (words.includes('exec')) {
        const { finished } = pod.exec(words.slice(words.indexOf('--') + 1));
        printed.push((await exits(0, finished)).stdout);
      } else printed.push(await cluster.kubectl(words, manifest));
    }
    const [doctor, , , table] = printed;
    expect(doctor).not.toMatch(/^warning/m);
    expect(table).toMatch(/^NAME +READY +MACHINES +UP +REASON +AGE\nshop +True +2 +2 +Reconciled/);
    expect(site.cloud.history().instances).toHaveLength(2);
    expect(site.instances()).toEqual([]);
    expect(statSync(join(pod.folders.store, 'state')).mode & 0o077).toBe(0);
  });

  it('a new ConfigMap is taken up, and a deploy and a playbook reach a machine', async () => {
    const sshd = await startSshd();
    onTestFinished(() => sshd.stop());
    const { pod, config } = await startPod({ id: readFileSync(sshd.keyFile) });
    const [deployed, played] = ['deployed', 'played'].map((name) => join(sshd.directory, name));
    const map = { playbooks: ['greet'], web: ['host1'] };
    await cluster.apply(machineMap('default', 'hosts', { map }));
    await cluster.kubectl('wait --for condition=Stalled machinemap/hosts --timeout 60s');

    const tasks = [{ raw: `touch ${played}` }, { ping: {}, delegate_to: 'localhost' }];
    project(pod.folders.config, {
      ...config,
      cloud: `${config.cloud}
bootstrap_script_url: ${await startMirror(`#!/bin/sh\ntouch ${deployed}\n`)}
playbooks: {greet: {playbook: greet.yml}, whole: {playbook: greet.yml, per_batch: false}}`,
      'greet.yml': JSON.stringify([{ hosts: 'all', gather_facts: false, tasks }]),
      'cloud.profiles': `${config['cloud.profiles'].replace('  deploy: False\n', '')}
  ssh_host: ${sshd.host}
  ssh_port: ${sshd.port}
  ssh_username: ${sshd.username}
  ssh_keyfile: /etc/cloudctl-files/id
  tmp_dir: ${sshd.directory}/upload
  minion: {master: 127.0.0.1}`,
    });
    await until(async () => {
      const { status } = await cluster.get('default', 'hosts');
      const ready = status.conditions.find(({ type }) => type === 'Ready');
      expect(ready.status, JSON.stringify(status)).toBe('True');
    }, 200);
    expect([deployed, played].filter(existsSync)).toEqual([deployed, played]);

    await cluster.apply(machineMap('default', 'hosts', { map: { ...map, playbooks: ['whole'] } }));
    await cluster.kubectl('wait --for condition=Stalled machinemap/hosts --timeout 60s');
    const { status } = await cluster.get('default', 'hosts');
    expect(JSON.stringify(status.diagnostics)).toContain('Playbook would never run');
  });
});
