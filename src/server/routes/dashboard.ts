import { readFile } from 'node:fs/promises';
import { assetPath } from '../../base/package.ts';
import type { App } from '../context.ts';

const FILES = [
  { path: '/', file: 'index.html', type: 'text/html' },
  { path: '/dashboard/app.js', file: 'app.js', type: 'text/javascript' },
  { path: '/dashboard/app.css', file: 'app.css', type: 'text/css' },
  { path: '/dashboard/icon.svg', file: 'icon.svg', type: 'image/svg+xml' },
];

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser refuses to parse any string as markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-cache',
};

/** The files hold no data, so they need no token. They are no part of the API's description. */
export function dashboardRoutes(app: App): void {
  for (const { path, file, type } of FILES) {
    app.get(path, { config: { role: 'public' }, schema: { hide: true } }, async (_, reply) => {
      const content = await readFile(assetPath(`dashboard/${file}`));
      return reply.headers(HEADERS).type(`${type}; charset=utf-8`).send(content);
    });
  }
}
