/** The real ansible-playbook, on real sshd hosts. It is slow, so each call shows several things. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readLog } from '../../../src/app/runs/logs.ts';
import { machineRecords } from '../../../src/store/records/ledger.ts';
import { openDeploySite, SECRET } from '../../engine/deploy/support.ts';
import { onTestFinished } from '../../support/concurrent.ts';
import { PYTHON } from '../../support/python.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { startSshd } from '../../support/sshd.ts';
import { runMap, statusesOf } from '../../ansible/playbooks/support.ts';

const SLOW = 180_000;
const COLLECTION = 'vendor/ansible_collections/demo/tools/plugins';

const PROJECT = {
  // As careless of host keys as Kubespray's.
  'ansible.cfg': `[defaults]
host_key_checking = False
callback_plugins = ./own_callbacks
interpreter_python = ${PYTHON}
gathering = explicit
[ssh_connection]
pipelining = True
ssh_args = -F /dev/null -o ControlMaster=auto -o ControlPersist=30m -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null
`,
  'own_callbacks/own.py': `from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = 'aggregate'
    CALLBACK_NAME = 'own'
    def v2_playbook_on_stats(self, stats):
        open('own-callback-ran', 'w').close()
`,
  [`${COLLECTION}/module_utils/probe.py`]: `import sys
def uses_mitogen():
    return 'mitogen.core' in sys.modules
`,
  [`${COLLECTION}/modules/witness.py`]: `#!/usr/bin/python
import json
from ansible.module_utils.basic import AnsibleModule
from ansible_collections.demo.tools.plugins.module_utils.probe import uses_mitogen
def main():
    module = AnsibleModule(dict(path=dict(), seen=dict(type='dict')))
    with open(module.params['path'], 'w') as file:
        json.dump(dict(module.params['seen'], mitogen=uses_mitogen()), file)
    module.exit_json(changed=True)
if __name__ == '__main__':
    main()
`,
  'site.yml': `
- hosts: bastion
  tasks: [{ ping: }]
- hosts: all
  tasks:
    - demo.tools.witness:
        path: "{{ out }}/{{ inventory_hostname }}.json"
        seen: { motd: "{{ cloudctl_metadata.motd }}", peers: "{{ peers }}", token: "{{ api_token }}" }
      when: inventory_hostname not in ['fails', 'hides']
    - name: Check the disk
      fail: { msg: "full, says {{ api_token }}" }
      when: inventory_hostname == 'fails'
    - name: Check in private
      fail: { msg: for nobody to read }
      no_log: true
      when: inventory_hostname == 'hides'
`,
  'hello.yml': '[{ hosts: provider_metal, tasks: [{ raw: "true" }] }]',
  'typo.yml': `
- hosts: localhost
  tasks: [{ debug: }]
- hosts: wbe
  tasks: [{ ping: }]
`,
};

async function anotherSshd() {
  const sshd = await startSshd();
  onTestFinished(() => sshd.stop());
  return sshd;
}

it.each([{ mitogen: false }, { mitogen: true }])(
  'runs a module of a local collection, and holds hosts to their pins, with %o',
  async ({ mitogen }) => {
    const [jump, inner, impostor] = await Promise.all([1, 2, 3].map(anotherSshd));
    const project = scratchDirectory(PROJECT);
    const extra_vars = { out: project, peers: '${cloudctl:ok*.name}', api_token: SECRET };
    const playbook = { playbook: 'site.yml', directory: project, collections_path: 'vendor' };
    const site = await openDeploySite({
      main: { playbooks: { site: { ...playbook, extra_vars, mitogen } } },
      profile: { deploy: false, metadata: { motd: '{{ 7*7 }}' } },
      files: { 'map.yml': JSON.stringify({ node: { moved: { deploy: true } } }) },
    });
    const engine = await site.openEngine();
    expect((await runMap(engine)).status).toBe('succeeded');

    const at = ({ port, keyFile }) => ({ ssh_port: port, ssh_keyfile: keyFile });
    const node = {
      ok1: {},
      ok2: {
        ...at(inner),
        ssh_gateway: `${jump.host}:${jump.port}`,
        ssh_gateway_user: jump.username,
        ssh_gateway_key: jump.keyFile,
        host_vars: { ansible_ssh_common_args: '-o SetEnv=NODE=${cloudctl:ok2.name}' },
      },
      // Another server now answers. With pipelining, a broken pipe may hide what ssh said.
      moved: { ...at(impostor), host_vars: { ansible_pipelining: false } },
      fails: {},
      hides: {},
    };
    site.write({ 'map.yml': JSON.stringify({ playbooks: ['site'], node }) });
    const run = await runMap(engine);

    expect(run.status).toBe('failed');
    expect(run.playbooks[0].hosts, run.playbooks[0].error).toMatchObject([
      { name: 'ok1', status: 'changed' },
      { name: 'ok2', status: 'changed' },
      { status: 'unreachable', error: expect.stringMatching(/host key/i) },
      { status: 'failed', task: 'Check the disk', error: 'full, says [redacted]' },
      { status: 'failed', task: 'Check in private', error: 'The output is hidden by no_log.' },
    ]);
    for (const name of ['ok1', 'ok2']) {
      const seen = JSON.parse(readFileSync(join(project, `${name}.json`), 'utf8'));
      expect(seen).toEqual({ mitogen, motd: '{{ 7*7 }}', peers: ['ok1', 'ok2'], token: SECRET });
    }
    expect(jump.logins()).toBeGreaterThan(1);
    expect(impostor.logins()).toBe(0);
    expect(existsSync(join(project, 'own-callback-ran'))).toBe(true);
    const pins = [...(await machineRecords.all(engine.backend.store)).values()];
    expect(new Set(pins.map(({ hostKey }) => hostKey.key))).toEqual(
      new Set([site.sshd.hostKey, inner.hostKey]),
    );
    const { text } = await readLog(engine.backend, 'playbook:site', {});
    expect(text).toContain('full, says [redacted]');
  },
  SLOW,
);

it(
  'succeeds on a saltify host, but not when Ansible ends with 0 after only localhost',
  async () => {
    const directory = scratchDirectory(PROJECT);
    const playbooks = ['hello.yml', 'typo.yml'].map((playbook) => ({ playbook, directory }));
    const site = await openDeploySite({
      files: {
        'cloud.providers.d/metal.conf': 'metal: {driver: saltify}',
        'cloud.profiles.d/metal.conf': 'metal: {provider: metal}',
        'map.yml': JSON.stringify({ playbooks, metal: ['a'] }),
      },
    });
    const run = await runMap(await site.openEngine());
    expect([run.status, ...statusesOf(run)]).toEqual(['failed', 'succeeded', 'failed']);
    expect(run.playbooks[1].error).toContain('No task ran on any machine');

    const inventory = (await site.run('inventory --list')).json();
    expect(inventory.provider_metal.hosts).toEqual(['a']);
    expect(inventory._meta.hostvars.a).toMatchObject({
      ansible_host: site.sshd.host,
      ansible_port: site.sshd.port,
    });
  },
  SLOW,
);
