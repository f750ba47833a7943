/**
 * Joins the command's modules into a few files, in place of dist/cli/main.js. Node takes
 * longer to find and link some 250 small modules than to run them. Packages stay outside, and each
 * `import()` stays lazy. It also writes down the answers to --help and --version.
 */
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { build } from 'esbuild';

const COMMAND = resolve('dist/cli/main.js');
const FOLDER = resolve('dist/cli');

/** A module that finds files beside itself must still believe that it is where tsc put it. */
const keepModuleUrls = {
  name: 'keep-module-urls',
  setup({ onLoad }) {
    onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const compiled = resolve('dist', relative('src', path)).replace(/\.ts$/, '.js');
      const url = `new URL(${JSON.stringify(relative(FOLDER, compiled))}, import.meta.url).href`;
      const contents = readFileSync(path, 'utf8').replaceAll('import.meta.url', url);
      return { contents, loader: 'ts' };
    });
  },
};

for (const name of readdirSync(FOLDER)) {
  if (name.startsWith('bundle-')) rmSync(resolve(FOLDER, name));
}
await build({
  entryPoints: ['src/cli/main.ts'],
  outdir: FOLDER,
  chunkNames: 'bundle-[name]-[hash]',
  bundle: true,
  splitting: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20',
  plugins: [keepModuleUrls],
  logLevel: 'warning',
});
chmodSync(COMMAND, 0o755);

const { saltCommand } = await import('../dist/cli/salt/flags.js');
const command = saltCommand();
let help = '';
command.configureOutput({ writeOut: (text) => (help += text), getOutHelpWidth: () => 80 });
command.outputHelp();
writeFileSync(resolve(FOLDER, 'help.txt'), help);
writeFileSync(resolve(FOLDER, 'version.txt'), `${command.version()}\n`);
