import { expect, it } from 'vitest';
import { describeEntryPoints } from './exported-types.ts';

it('exports the same types', async () => {
  for (const [entry, text] of describeEntryPoints()) {
    await expect.soft(text).toMatchFileSnapshot(`snapshots/types/${entry.replace('/', '-')}.txt`);
  }
});
