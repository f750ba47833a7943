import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { ROOT } from '../../support/cli.ts';
import { trackConcurrentTests } from '../../support/concurrent.ts';
import { freePort } from '../../support/redis.ts';
import { sharedPath } from '../../support/shared.ts';
import { openFleet } from './support/fleet.ts';
import { NO_LOOKUPS } from './support/host.ts';
import { masterSettings, PATIENCE } from './support/master.ts';
import { startMirror } from './support/mirror.ts';
import { bootSystemd, hasSystemd } from './support/systemd.ts';

const REACTION = "{% do salt['file.touch']('/srv/heard/' ~ tag.split('/')[-1]) %}";

async function succeed(host, line, options) {
  const result = await host.run(`set -e; ${line}`, options);
  expect(result.code, `${line}\n${result.stdout}${result.stderr}`).toBe(0);
  return result.stdout;
}

/** Runs a guide's commands from `heading` on, and gives what they print and how to reach the daemon. */
async function follow(host, guide, heading) {
  const text = readFileSync(join(ROOT, `docs/guides/${guide}.md`), 'utf8');
  const blocks = text.slice(text.indexOf(heading)).matchAll(/^```sh\n([^]*?)^```$/gm);
  const port = await freePort();
  const command = `/usr/bin/env cloudctl serve --no-first-token --port ${port}`;
  host.write({
    '/etc/default/cloudctl': 'METADATA_SERVER_DETECTION=none\nAWS_EC2_METADATA_DISABLED=true\n',
    '/etc/systemd/system/cloudctl.service.d/port.conf': `[Service]\nExecStart=\nExecStart=${command}\n`,
  });

  const steps = [...blocks].map(([, block]) => block).join('');
  const printed = await succeed(host, `umask 077\ncd /opt/cloudctl\n${steps}`);
  const url = `http://127.0.0.1:${port}`;
  await vi.waitFor(() => fetch(`${url}/readyz`), PATIENCE);
  return {
    printed,
    env: { CLOUDCTL_SERVER: url, CLOUDCTL_TOKEN: /cloudctl_\w+/.exec(printed)[0] },
  };
}

async function startMaster(host) {
  await succeed(host, 'systemctl start salt-master');
  await vi.waitUntil(() => existsSync(host.path('/run/salt/master/workers.ipc')), PATIENCE);
}

/** Gives the host a master that runs as `user`, and salt-cloud's files, which only root can read. */
async function setUpMaster(host, user) {
  const { master, minion } = await masterSettings();
  const profile = {
    ssh_keyfile: '/etc/salt/keys/login',
    ready: { salt: true },
  };
  const fleet = await openFleet({ minion, write: host.write }, { profile });
  const credential = join(dirname(fleet.stateDir), 'key.json');
  const provider = '/etc/salt/cloud.providers.d/00-gce.conf';
  const mirror = await startMirror(readFileSync(sharedPath('salt/bootstrap-salt.sh')));
  const tags = ['salt/cloud/*/created', 'salt/cloud/*/deleted'];
  const reactor = tags.map((tag) => ({ [tag]: ['/srv/note.sls'] }));
  host.write({
    '/etc/salt/master': JSON.stringify({ ...master, ...NO_LOOKUPS, user, reactor }),
    '/etc/salt/minion': JSON.stringify(NO_LOOKUPS),
    '/etc/salt/cloud': `bootstrap_script_url: ${mirror}`,
    [provider]: readFileSync(host.path(provider), 'utf8').replace(credential, 'keys/gce.json'),
    '/etc/salt/keys/gce.json': readFileSync(credential),
    '/etc/salt/keys/login': readFileSync(fleet.keyFile),
    '/etc/systemd/system/salt-master.service':
      '[Service]\nExecStart=/usr/bin/salt-master\nKillSignal=SIGKILL\n',
    '/srv/note.sls': REACTION,
  });
  await succeed(
    host,
    `useradd --system --home-dir /opt/salt --shell /usr/sbin/nologin salt
    install -d -o ${user} /srv/heard /var/log/salt /var/cache/salt/master
    chmod -R go= /etc/salt/cloud* /etc/salt/keys
    chown -R ${user} /etc/salt/keys`,
  );
  await startMaster(host);
}

// Most of the time goes in waiting for a master to have started.
trackConcurrentTests();

describe.skipIf(!hasSystemd)('under real systemd (needs Salt and systemd-nspawn)', () => {
  it('the unit alone serves', async () => {
    const host = await bootSystemd();
    host.write({ '/etc/cloudctl/providers/metal.yml': 'metal: { driver: saltify }' });
    const { env } = await follow(host, 'service', '## systemd');
    expect(await succeed(host, 'cloudctl runs --out json', { env })).toBe('[]\n');
  });

  it.concurrent.each(['salt', 'root'])(
    'a confined daemon reaches a master that runs as %s',
    async (user) => {
      const host = await bootSystemd();
      await setUpMaster(host, user);
      const { printed, env } = await follow(host, 'salt-master', '## 1.');
      expect(printed).toMatch(/^ok +bus /m);
      const list = (folder) => readdirSync(host.path(folder)).sort();

      await succeed(host, 'cloudctl -p minion web1', { env });
      expect(list('/etc/salt/pki/master/minions')).toEqual(['web1']);
      await vi.waitFor(() => expect(list('/srv/heard')).toEqual(['created']), PATIENCE);
      expect(await succeed(host, 'salt-run cloud.query')).toContain('web1');

      await succeed(host, 'systemctl stop salt-master; rm -r /run/salt');
      await succeed(host, 'cloudctl -d web1 -y', { env });
      expect(list('/etc/salt/pki/master/minions')).toEqual([]);
      await startMaster(host);
      await vi.waitFor(() => expect(list('/srv/heard')).toContain('deleted'), PATIENCE);

      const pid = (await succeed(host, 'systemctl show -P MainPID cloudctl')).trim();
      expect(await succeed(host, `cat /proc/${pid}/status`)).toMatch(
        /CapBnd:\t0+\n[^]*NoNewPrivs:\t1\nSeccomp:\t2/,
      );
      const seen = `/proc/${pid}/root/etc/salt`;
      expect((await host.run(`touch ${seen}/master`)).stderr).toContain('Read-only file system');
      expect(await succeed(host, `stat -c %s ${seen}/pki/master/master.pem`)).toBe('0\n');
    },
    300_000,
  );
});
