import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startEmulator } from '../../src/emulator/server.ts';
import { openSite } from '../support/cli.ts';
import { onTestFinished } from '../support/concurrent.ts';
import { startDaemon } from '../support/daemon.ts';
import { startSshd } from '../support/sshd.ts';

test("deploys to an EC2 machine, which every front end shows in salt-cloud's shapes", async () => {
  const sshd = await startSshd();
  onTestFinished(() => sshd.stop());
  const emulator = await startEmulator({
    options: { ec2: { hostKeys: ['ssh-ed25519 AAAAOther'] } },
  });
  onTestFinished(() => emulator.close());
  const node = {
    provider: 'aws',
    image: 'debian-12-amd64-*',
    size: 't3.micro',
    script: 'install',
    keysize: 2048,
    ssh_host: sshd.host,
    ssh_port: sshd.port,
    ssh_username: ['nobody-here', sshd.username],
    private_key: sshd.keyFile,
    known_hosts_file: join(sshd.directory, 'learnt'),
    sudo: false,
    tmp_dir: join(sshd.directory, 'upload'),
    ready: { ssh: 'true' },
    groups: ['web'],
  };
  const site = await openSite({
    files: {
      cloud: JSON.stringify({ pki_dir: sshd.directory, 'query.selection': ['instanceType'] }),
      'cloud.providers.d/00-gce.conf': JSON.stringify({
        aws: {
          driver: 'ec2',
          id: 'AKIAEMULATOR',
          key: 'emulator-secret-key',
          api_endpoint: emulator.url,
        },
      }),
      'cloud.profiles.d/node.conf': JSON.stringify({ node }),
      'cloud.deploy.d/install.sh': '#!/bin/sh\n',
      'map.yml': JSON.stringify({
        node: { web1: { volumes: [{ device: '/dev/sdf', size: 10 }] } },
      }),
    },
  });
  const env = {};
  async function json(...args) {
    const result = await site.run([...args.flat(), '--out', 'json'], { env });
    expect(result.code, result.stderr).toBe(0);
    return result.json();
  }

  const refused = await site.run(['-m', 'map.yml', '-y']);
  expect(refused.stdout + refused.stderr).toContain('No login was tried');
  emulator.models.ec2.configure({ hostKeys: [sshd.otherHostKey] });
  const { web1 } = await json(['-m', 'map.yml', '-y']);
  const [{ id, imageId, publicIp, privateIp }] = emulator.models.ec2.snapshot().instances;
  const short = {
    id,
    image: imageId,
    name: 'web1',
    size: 't3.micro',
    state: 'running',
    private_ips: privateIp,
    public_ips: publicIp,
  };
  const full = {
    ...short,
    instanceId: id,
    ipAddress: publicIp,
    instanceState: { code: '16', name: 'running' },
  };
  expect(web1).toMatchObject({
    ...full,
    deployed: true,
    'Attached Volumes': [expect.stringContaining(id)],
  });
  expect(readFileSync(node.known_hosts_file, 'utf8')).toContain(
    `[${sshd.host}]:${sshd.port} ${sshd.otherHostKey.split(' ', 2).join(' ').trim()}\n`,
  );
  const elsewhere = await site.run(['-d', 'web1', '-y', '-L', 'us-west-2']);
  expect(elsewhere.stderr).toContain('-L cannot keep this command to us-west-2');
  const inventory = (await site.run(['inventory', '-m', 'map.yml', '--list'])).json();
  expect(inventory.web.hosts).toEqual(['web1']);
  expect(JSON.stringify(inventory._meta.hostvars.web1.ansible_user)).toContain(sshd.username);

  const daemon = await startDaemon(site);
  const remote = ['--server', daemon.url];
  env.CLOUDCTL_TOKEN = daemon.token;
  const listed = (value) => ({ aws: { ec2: { web1: value } } });
  expect(await json(['-Q'], remote)).toEqual(listed(short));
  expect(await json(['-a', 'show_instance', 'web1', '-y'], remote)).toMatchObject(listed(full));
  const body = [{ client: 'runner', fun: 'cloud.select_query' }];
  const selected = await daemon.request('POST', '/run', { body });
  expect(selected.body.return).toEqual([listed({ instanceType: 't3.micro' })]);

  // The key that the deploy has verified is pinned, so the probe after a reboot needs no console.
  emulator.models.ec2.configure({ hostKeys: ['ssh-ed25519 AAAAOther'] });
  expect((await daemon.request('POST', '/v1/machines/web1/reboot')).status).toBe(200);

  const destroyed = await json(['-d', 'web1', '-y'], remote);
  const [{ name: newname }] = emulator.models.ec2.snapshot().terminated;
  expect(destroyed).toEqual(
    listed({
      newname,
      instanceId: id,
      previousState: full.instanceState,
      currentState: { code: '48', name: 'terminated' },
    }),
  );
});
