/**
 * Runs after tsc. It joins the command's modules and its heavier packages into dist/bundle/, since
 * Node takes far longer to find a thousand small files than to run them. Each `import()` stays lazy.
 * What the command opens by name goes into dist/assets/, where src/base/package.ts finds it.
 */
import {
  chmodSync,
  copyFileSync,
  cpSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { saltCommand } from '../dist/cli/salt/flags.js';
import { GAX_PATH } from '../dist/drivers/gce/api/gax.js';
import { bundleDashboard } from './bundle-dashboard.js';

const ENTRY_POINTS = {
  'cli/main': 'src/cli/main.ts',
  'cli/inventory-main': 'src/cli/inventory-main.ts',
  'assets/posted-map-reader': 'src/server/posted/child.ts',
};

/** These go in with all that they import. One with native code or data files must stay outside. */
const BUNDLED = [
  '@aws-sdk/client-ec2',
  '@aws-sdk/client-sts',
  '@aws-sdk/credential-provider-node',
  '@exodus/bytes',
  '@fastify/rate-limit',
  '@fastify/swagger',
  '@fastify/websocket',
  '@smithy/credential-provider-imds',
  'bullmq',
  'commander',
  'fastest-levenshtein',
  'fastify',
  'fastify-type-provider-zod',
  'google-auth-library',
  'ioredis',
  'js-yaml',
  'log-update',
  'p-limit',
  'pino',
  'prom-client',
  'untildify',
  'zod',
];

/**
 * These stay outside even when a bundled package imports them. Google's library loads
 * https-proxy-agent to fetch tokens, which is the only reason that it is among our dependencies.
 */
const NEVER_BUNDLED = ['https-proxy-agent', 'msgpackr'];

const packageOf = (specifier) => /^(@[^/]+\/)?[^/]+/.exec(specifier)[0];

const choosePackages = {
  name: 'choose-packages',
  setup({ onResolve }) {
    onResolve({ filter: /^[@a-z]/ }, ({ path, importer }) => {
      const isOurImport = importer.endsWith('.ts');
      return isOurImport && !BUNDLED.includes(packageOf(path)) ? { external: true } : undefined;
    });
  },
};

/** Only from its ES modules can the calls that the driver never makes be left out of AWS's SDK. */
const preferAwsModules = {
  name: 'prefer-aws-modules',
  setup({ onResolve, resolve }) {
    onResolve({ filter: /^@(aws-sdk|smithy)\/[^/]+$/ }, async ({ path, kind, resolveDir }) => {
      const found = await resolve(`${path}/dist-es/index.js`, { kind, resolveDir });
      // A package with `exports` hides that path, and leads to its modules by itself.
      return found.errors.length > 0 ? undefined : found;
    });
  },
};

/** Takes in the files of google-gax that the driver asks for, which the package does not export. */
const takeInGax = {
  name: 'take-in-gax',
  setup({ onLoad }) {
    // These hold 600 kB of messages for services that Compute Engine does not have.
    const unused = /google-gax\/build\/protos\/(iam_service|locations|operations)\.js$/;
    onLoad({ filter: unused }, () => ({ contents: 'module.exports = {};' }));
    const fileOf = (name) => JSON.stringify(createRequire(GAX_PATH).resolve(name));
    onLoad({ filter: /\/gax\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace(
        /requireFromGax\('(.+?)'\)/g,
        (_, name) => `require(${fileOf(name)})`,
      ),
      loader: 'ts',
    }));
  },
};

async function bundleCommand() {
  const { metafile } = await build({
    entryPoints: ENTRY_POINTS,
    outdir: 'dist',
    chunkNames: 'bundle/[name]-[hash]',
    bundle: true,
    splitting: true,
    sourcemap: true,
    sourcesContent: false,
    external: NEVER_BUNDLED,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    // The CommonJS packages expect these two, which an ES module lacks.
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
    define: { __dirname: 'import.meta.dirname' },
    plugins: [choosePackages, preferAwsModules, takeInGax],
    metafile: true,
    logLevel: 'warning',
  });
  for (const name of ['main', 'inventory-main']) chmodSync(`dist/cli/${name}.js`, 0o755);
  writeLicenses(Object.keys(metafile.inputs));
}

function writeLicenses(inputs) {
  const folders = inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  const notices = [...new Set(folders)].map((folder) => {
    const read = (file) => readFileSync(join(folder, file), 'utf8');
    const { name, version, license } = JSON.parse(read('package.json'));
    const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map(read)].join('\n\n');
  });
  writeFileSync('dist/bundle/LICENSES.txt', notices.join(`\n${'-'.repeat(80)}\n`));
}

function writeHelpAndVersion() {
  const command = saltCommand();
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text), getOutHelpWidth: () => 80 });
  command.outputHelp();
  writeFileSync('dist/assets/help.txt', help);
  writeFileSync('dist/assets/version.txt', `${command.version()}\n`);
}

rmSync('dist/bundle', { recursive: true, force: true });
await Promise.all([bundleCommand(), bundleDashboard()]);
copyFileSync('src/ansible/playbooks/cloudctl_results.py', 'dist/assets/cloudctl_results.py');
cpSync('src/cli/commands/salt-modules/python', 'dist/assets/salt', { recursive: true });
writeHelpAndVersion();
