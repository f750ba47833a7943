import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { scratchDirectory } from '../../support/scratch.ts';

export const SECRET = 'only-the-daemon-knows-this';

const FILES = {
  cloud: 'env: {driver: env}\n',
  'providers/gce.yml': 'gce: {driver: gce, project: demo}\nother: {driver: gce, project: other}\n',
  'profiles/all.yml': `
node:
  provider: gce
  image: debian-12
  size: e2-micro
  location: europe-west4-a
app:
  extends: node
  subnetwork: projects/host/regions/europe-west4/subnetworks/apps
  metadata: {settings: 'sdb://env/SETTINGS'}
  ex_service_accounts:
    - {email: app@demo.iam.gserviceaccount.com, scopes: [storage-ro, logging-write]}
bare:
  extends: node
  ex_service_accounts: []
`,
  'private.yml': `node: [${SECRET}]\n`,
};

export const loadFrom = (directory) =>
  loadConfiguration({ directory, cwd: directory, env: { SETTINGS: SECRET }, dialects });

/** A daemon's configuration, with the profiles `node`, `app` and `bare`. */
export const daemonFiles = (files = {}) => loadFrom(scratchDirectory({ ...FILES, ...files }));

export const errorsOf = ({ diagnostics }) =>
  diagnostics.filter(({ severity }) => severity === 'error');
