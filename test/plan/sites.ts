import { createComputeCloud } from '../../src/emulator/gce/cloud.ts';
import { ZONE } from '../engine/support.ts';
import { gce } from '../simulation/gce.ts';

const providerOf = (project) => ({ driver: 'gce', project, api_endpoint: 'http://127.0.0.1:9' });

const siteWith = (providers, files = {}) => ({
  platform: gce,
  createCloud: () => createComputeCloud(),
  files: {
    'providers/gce.yml': JSON.stringify({ gce: providerOf('demo'), ...providers }),
    'profiles/node.yml': `node: {provider: gce, image: debian-12, size: e2-micro, location: ${ZONE}, deploy: False}`,
    ...files,
  },
});

const ALLOWS_HARD = { cloud: 'enable_hard_maps: True' };

export const HARD_MAPS = siteWith({}, ALLOWS_HARD);

/** `alias` reaches the project of `gce`, and `stage` another. */
export const TWO_PROJECTS = siteWith(
  { alias: providerOf('demo'), stage: providerOf('staging') },
  ALLOWS_HARD,
);
