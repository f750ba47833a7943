import { chownSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openSharedStore } from '../../src/emulator/core/shared-store.ts';
import { PkiDir } from '../../src/ssh/pki-dir.ts';
import { openBackend } from '../../src/store/open/backend.ts';
import { Sealer } from '../../src/store/records/sealer.ts';
import { scratchDirectory } from '../support/scratch.ts';

const SERVICE = 4321;

test.skipIf(process.getuid() !== 0)(
  "what root leaves in a service's store or a master's pki_dir is their owner's (needs root)",
  async () => {
    const folder = scratchDirectory();
    chownSync(folder, SERVICE, SERVICE);

    await (await openBackend({ kind: 'local', directory: join(folder, 'store') })).close();
    await openSharedStore(join(folder, 'emulate/cloud')).close();
    new Sealer(join(folder, 'seal.key')).seal('secret');
    await new PkiDir(folder).add('web1', 'key');
    await new PkiDir(folder).note('web1', 'owner');

    const made = readdirSync(folder, { recursive: true });
    expect(made).toEqual(expect.arrayContaining(['seal.key', 'cloudctl-owners/web1']));
    expect(made.filter((path) => statSync(join(folder, path)).uid !== SERVICE)).toEqual([]);
  },
);
