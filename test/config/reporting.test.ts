import { expect, it } from 'vitest';
import { loadConfiguration } from '../../src/config/load.ts';
import { dialects } from '../../src/drivers/builtin.ts';
import { scratchDirectory } from '../support/scratch.ts';

function defaultLogFileWith(cloud) {
  const directory = scratchDirectory({ cloud });
  const { main } = loadConfiguration({ directory, env: {}, cwd: directory, dialects });
  return main.reporting.defaultLogFile;
}

it("keeps a project outside /etc/salt out of Salt's log, unless it sets root_dir", () => {
  expect(defaultLogFileWith('parallel: True')).toBeUndefined();
  expect(defaultLogFileWith('root_dir: /srv/salt')).toBe('/srv/salt/var/log/salt/cloud');
});
