import type { ProviderReading } from '../../../config/model/dialect.ts';
import type { GceConnection } from '../settings.ts';
import type { KeyReader, NameRule } from './reader.ts';

const EMAIL = 'service_account_email_address';
const PRIVATE_KEY = 'service_account_private_key';
export const PROVIDER_KEYS = ['project', EMAIL, PRIVATE_KEY, 'api_endpoint'];

const GOOGLE = new URL('https://compute.googleapis.com');
/** The host that salt-cloud called. It serves the same projects. */
const OLD_GOOGLE_HOST = 'www.googleapis.com';

const PROJECT_ID: NameRule = {
  pattern: /^(?:[a-z\d][a-z\d.-]*:)?[a-z\d][a-z\d-]*$/,
  advice: "the project's id, such as my-project-123, and not its display name",
};

export function readProvider(keys: KeyReader): ProviderReading<GceConnection> | undefined {
  const project = keys.required('project', 'my-project-123');
  if (project !== undefined) keys.checkName('project', 'project id', project, PROJECT_ID);
  const endpoint = readEndpoint(keys);
  const serviceAccount = readServiceAccount(keys);
  if (keys.failed || project === undefined || !endpoint) return undefined;

  return {
    account: `gce:${accountHost(endpoint)}/${project}`,
    connection: { project, endpoint: endpoint.origin, ...(serviceAccount && { serviceAccount }) },
  };
}

/** Accounts are stored and compared, so every spelling of one endpoint must give the same text. */
function accountHost({ hostname, port }: URL): string {
  const name = hostname.replace(/\.$/, '');
  const host = name === OLD_GOOGLE_HOST ? GOOGLE.hostname : name;
  return port ? `${host}:${port}` : host;
}

function readEndpoint(keys: KeyReader): URL | undefined {
  // An sdb lookup that found nothing gives null. Taking that for Google would be a guess.
  if (keys.source.raw('api_endpoint') === undefined) return GOOGLE;
  const text = keys.string('api_endpoint');
  if (text === undefined && keys.has('api_endpoint')) return undefined;

  const url = text !== undefined && URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url;
  keys.invalid(
    'api_endpoint',
    '"api_endpoint" must be an origin such as http://127.0.0.1:8089, with no path, query or ' +
      "password. Remove the key to use Google's own.",
  );
  return undefined;
}

function readServiceAccount(keys: KeyReader): GceConnection['serviceAccount'] {
  const email = keys.string(EMAIL);
  if (email && !/^[^\s@]+@[^\s@]+$/.test(email)) {
    keys.invalid(
      EMAIL,
      `"${EMAIL}" must be an address such as NAME@PROJECT.iam.gserviceaccount.com.`,
    );
  }

  const written = keys.source.raw(PRIVATE_KEY);
  if (written === undefined || written === null || written === '') {
    reportAbsentKey(keys, Boolean(email));
    return undefined;
  }
  const keyFile = readKeyFile(keys);
  if (keyFile === undefined) return undefined;
  return email ? { email, keyFile } : { keyFile };
}

function reportAbsentKey(keys: KeyReader, hasEmail: boolean): void {
  if (hasEmail) {
    keys.error(
      PRIVATE_KEY,
      'Missing key',
      `"${EMAIL}" is set, so "${PRIVATE_KEY}" must name its key file. ` +
        'Remove both to use application default credentials.',
    );
  } else if (keys.source.raw(PRIVATE_KEY) === null) {
    keys.source.warn(
      PRIVATE_KEY,
      'Credential has no value',
      `"${PRIVATE_KEY}" is null, so application default credentials are used. ` +
        'Remove the key if that is what you want.',
    );
  }
}

function readKeyFile(keys: KeyReader): string | undefined {
  const written = keys.string(PRIVATE_KEY);
  if (written === undefined) return undefined;
  if (/-----BEGIN |^\s*\{/.test(written)) {
    keys.invalid(
      PRIVATE_KEY,
      `"${PRIVATE_KEY}" holds a key itself. Save the key to a file, and give its path.`,
    );
    return undefined;
  }
  if (written.endsWith('.p12')) {
    keys.invalid(
      PRIVATE_KEY,
      'A .p12 key cannot be read. Make a JSON key, or convert this one with ' +
        '"openssl pkcs12 -in KEY.p12 -nodes -nocerts -out KEY.pem".',
    );
    return undefined;
  }
  return keys.path(PRIVATE_KEY);
}
