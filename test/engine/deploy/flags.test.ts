import { expect, it } from 'vitest';
import { openDeploySite } from './support.ts';

it("lets --script-args and -k beat the map's keys", async () => {
  const site = await openDeploySite();
  const a = { script: `${site.directory}/echo.sh`, script_args: 'from-the-map', keep_tmp: false };
  site.write({
    'echo.sh': '#!/bin/sh\necho "arguments: $*"\n',
    'map.yml': JSON.stringify({ node: [{ a }] }),
  });

  const run = await site.run(
    '-m map.yml -y -k --script-args --force --show-deploy-args --out json',
  );
  expect(run.code, run.stderr).toBe(0);
  expect(run.stderr).toContain('arguments: --force');
  expect(run.json().a.deploy_kwargs.keep_tmp).toBe(true);
});
