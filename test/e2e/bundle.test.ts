import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, runCli } from '../support/cli.ts';
import { scratchDirectory } from '../support/scratch.ts';

it('names the source and its line in a stack trace', async () => {
  const cwd = scratchDirectory({
    'break.cjs': `process.stdout.write = (text, done) => {
      if (text) throw new Error('broken');
      done();
    };`,
  });
  const env = { CLOUDCTL_DEBUG: '1', NODE_OPTIONS: `--require ${join(cwd, 'break.cjs')}` };
  const { stderr } = await runCli('-V', { cwd, env, fresh: true });
  const [, file, line] = /\/(src\/\S+\.ts):(\d+):/.exec(stderr) ?? [];
  expect(readFileSync(join(ROOT, file), 'utf8').split('\n')[line - 1]).toContain('.write(');
});

it("loads a cloud's libraries only for a command that calls that cloud", async () => {
  const map = join(ROOT, 'maps/vpn.yml');
  async function librariesOf(directory, ...args) {
    const env = { NODE_DEBUG: 'esm,module', CLOUDCTL_STATE_DIR: scratchDirectory() };
    const { code, stderr } = await runCli([...args, '-c', directory], { env });
    expect(code).toBe(0);
    const chunks = [...new Set(stderr.match(/dist\/bundle\/[\w-]+\.js/g))];
    const texts = chunks.map((chunk) => readFileSync(join(ROOT, chunk), 'utf8'));
    expect(stderr).not.toContain('NodeVersionSupportWarning');
    // A package that the bundle has not taken in would be missing from an installation.
    expect(stderr).not.toMatch(/node_modules\/@(aws|smithy)/);
    return ['google', 'aws-sdk'].filter((name) =>
      [stderr, ...texts].some((text) => new RegExp(`node_modules/@?${name}`).test(text)),
    );
  }
  const mixed = scratchDirectory({
    'providers/all.yml': 'gce: {driver: gce, project: demo}\naws: {driver: ec2}',
  });
  expect(await librariesOf(ROOT, 'validate', '-m', map)).toEqual([]);
  expect(await librariesOf(mixed, '--emulate', '-f', 'list_nodes', 'gce')).toEqual(['google']);
  expect(await librariesOf(mixed, '--emulate', '-f', 'list_nodes', 'aws')).toEqual(['aws-sdk']);
});

it('carries the licences of the packages that it takes in', () => {
  const licences = readFileSync(join(ROOT, 'dist/bundle/LICENSES.txt'), 'utf8');
  expect(licences).toMatch(/^bullmq \S+ \(MIT\)\n\s+MIT License/m);
});
