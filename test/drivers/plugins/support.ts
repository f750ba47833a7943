import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../support/cli.ts';
import { scratchDirectory, writeFiles } from '../../support/scratch.ts';

export const FOLDER_DRIVER = '@acme/cloudctl-driver-folder';

/** The files of the manual's example: each is the block after the paragraph that begins with it. */
export const EXAMPLE = Object.fromEntries(
  Array.from(
    readFileSync(join(ROOT, 'docs/guides/driver-plugins.md'), 'utf8').matchAll(
      /^`([\w.]+\.js(?:on)?)`.*\n\n```\w+\n([^]*?)^```$/gm,
    ),
    ([, file, text]) => [file, text],
  ),
);

export const manifestOf = (name, more = {}) =>
  JSON.stringify({
    name,
    version: '1.0.0',
    type: 'module',
    main: 'index.js',
    cloudctl: { contract: 1 },
    ...more,
  });

export const install = (directory, name, files) =>
  writeFiles(join(directory, 'node_modules', name), files);

/** The example, and the built cloudctl for it to import, which is another copy than the tests'. */
export function installExample(directory) {
  install(directory, FOLDER_DRIVER, EXAMPLE);
  symlinkSync(ROOT, join(directory, 'node_modules/cloudctl'));
}

/**
 * A package that is the example with changes. `driver` and `definition` are the text of an object's
 * members, which may use `base` (the example's driver), `example` (its definition) and `host`.
 */
export function installVariant(directory, name, { driver = '', definition = '' } = {}) {
  install(directory, name, {
    'package.json': manifestOf(name),
    'index.js': `
      import { ArgumentError, DriverError } from 'cloudctl/driver';
      import example from '${FOLDER_DRIVER}';
      export default {
        ...example,
        async open(provider, host) {
          const base = await example.open(provider, host);
          return { ...base, ${driver} };
        },
        ${definition}
      };`,
  });
}

/** The files of a provider and a profile that are both named `lab`, over an empty cloud. */
export function labOf(driver, providerKeys = '') {
  const folder = join(scratchDirectory(), 'machines');
  mkdirSync(folder);
  return {
    folder,
    files: {
      'providers/lab.yml': `lab:\n  driver: "${driver}"\n  folder: ${folder}\n  ${providerKeys}\n`,
      'profiles/lab.yml': 'lab:\n  provider: lab\n  size: large\n  deploy: False\n',
    },
    machines: () => readdirSync(folder).map((file) => file.replace('.json', '')),
  };
}

/** The files of a package that makes the file `trace` if it is ever imported. */
export function tripwire(name, manifest) {
  const trace = join(scratchDirectory(), 'imported');
  const code = `import fs from 'node:fs'; fs.writeFileSync(${JSON.stringify(trace)}, '');`;
  return { trace, files: { 'package.json': manifestOf(name, manifest), 'index.js': code } };
}
