import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../../support/cli.ts';
import { scratchDirectory } from '../../support/scratch.ts';

export const EXECUTABLE = join(ROOT, 'dist/cli/inventory-main.js');
export const TEMPLATE = '{{ 7*7 }}';
export const MAP = `{% raw %}
node:
  - web:
      metadata: {motd: "${TEMPLATE}", lines: "a\\n{% if %}\\u0085é", version: "1.10"}
      host_vars: {own: "${TEMPLATE}"}
{% endraw %}`;

/** Runs a program with a home and an Ansible configuration of its own. */
export function runAlone(program, args, { directory, stateDir }, env = {}) {
  const home = scratchDirectory({ 'ansible.cfg': '[inventory]\nany_unparsed_is_failed = True\n' });
  const running = promisify(execFile)(program, args, {
    cwd: directory,
    env: {
      PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
      HOME: home,
      LC_ALL: 'C.UTF-8',
      ANSIBLE_CONFIG: join(home, 'ansible.cfg'),
      METADATA_SERVER_DETECTION: 'none',
      AWS_EC2_METADATA_DISABLED: 'true',
      CLOUDCTL_CONFIG_DIR: directory,
      CLOUDCTL_STATE_DIR: stateDir,
      ...env,
    },
  });
  running.child.stdin.end();
  return running;
}
