/** Builds the files that src/server/routes/dashboard.ts serves. */
import { copyFileSync } from 'node:fs';
import { build } from 'esbuild';

export async function bundleDashboard() {
  await build({
    entryPoints: [
      { in: 'src/dashboard/main.tsx', out: 'app' },
      { in: 'src/dashboard/styles/index.css', out: 'app' },
      'src/dashboard/index.html',
      'src/dashboard/icon.svg',
    ],
    loader: { '.html': 'copy', '.svg': 'copy' },
    entryNames: '[name]',
    outdir: 'dist/assets/dashboard',
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    logLevel: 'warning',
  });
  copyFileSync('node_modules/preact/LICENSE', 'dist/assets/dashboard/LICENSE-preact.txt');
}
