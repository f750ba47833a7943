import type { GceSettings } from '../settings.ts';
import type { KeyReader, NameRule } from './reader.ts';
import { readShaped } from './shape.ts';

const KEY = 'ex_service_accounts';
export const SERVICE_ACCOUNT_KEYS = [KEY];

const ACCOUNTS = [{ email: 'string', scopes: ['string'] }] as const;
const EMAIL: NameRule = {
  pattern: /^(?:default|[^\s@]+@[^\s@]+)$/,
  advice: "the account's email address, or default",
};
const SCOPE: NameRule = {
  pattern: /^(?:https:\/\/\S+|[\w./-]+)$/,
  advice: 'one list item for each scope, such as cloud-platform, storage-ro or a URL',
};

const SCOPE_PREFIX = 'https://www.googleapis.com/auth/';
const SCOPE_ALIASES = new Map([
  ['compute-ro', 'compute.readonly'],
  ['compute-rw', 'compute'],
  ['logging-write', 'logging.write'],
  ['monitoring-write', 'monitoring.write'],
  ['service-control', 'servicecontrol'],
  ['service-management', 'service.management'],
  ['sql', 'sqlservice'],
  ['sql-admin', 'sqlservice.admin'],
  ['storage-full', 'devstorage.full_control'],
  ['storage-ro', 'devstorage.read_only'],
  ['storage-rw', 'devstorage.read_write'],
  ['useraccounts-ro', 'cloud.useraccounts.readonly'],
  ['useraccounts-rw', 'cloud.useraccounts'],
  ['userinfo-email', 'userinfo.email'],
]);

/** As in salt-cloud, a machine gets the default account unless the list is empty. */
export function readServiceAccounts(keys: KeyReader): GceSettings['serviceAccounts'] {
  const value = keys.list(KEY) ?? [{}];
  const accounts = readShaped(keys, { key: KEY, value, unknownField: 'warning' }, ACCOUNTS) ?? [];
  if (accounts.length > 1) {
    keys.invalid(
      KEY,
      `GCE gives a machine at most one service account, and "${KEY}" has ${accounts.length}.`,
    );
  }
  return accounts.map(({ email = 'default', scopes = ['storage-ro'] }) => {
    keys.checkName(KEY, 'service account', email, EMAIL);
    for (const scope of scopes) keys.checkName(KEY, 'scope', scope, SCOPE);
    return { email, scopes: scopes.map(scopeUrl) };
  });
}

function scopeUrl(scope: string): string {
  if (scope.startsWith('https://')) return scope;
  return SCOPE_PREFIX + (SCOPE_ALIASES.get(scope) ?? scope);
}
