import type { CloudRequest, CloudResponse } from '../core/exchange.ts';
import { ComputeError } from './errors.ts';
import type { ComputeSettings } from './options.ts';

/** This token never expires, and serves a client that cannot fetch one. */
const FIXED_TOKEN = 'emulator';
/** A token holds its own end, so every process that serves one cloud can check it. */
const ISSUED_TOKEN = /^emulator\.(\d+)$/;
const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const CLOCK_SKEW_S = 300;

/** Google's own path, and the older one that libcloud uses. */
export const TOKEN_PATHS = ['/token', '/o/oauth2/token'];

const refusal = (error: string, description: string): CloudResponse => ({
  status: 400,
  body: JSON.stringify({ error, error_description: description }),
});

/** The emulator knows no keys, so it checks an assertion's form and times but not its signature. */
export function issueToken(settings: ComputeSettings, body = ''): CloudResponse {
  const form = new URLSearchParams(body);
  const grant = form.get('grant_type');
  if (grant !== JWT_BEARER && grant !== 'refresh_token') {
    return refusal('unsupported_grant_type', `Invalid grant_type: ${grant ?? ''}`);
  }
  if (grant === 'refresh_token' && !form.get('refresh_token')) {
    return refusal('invalid_request', 'Missing required parameter: refresh_token');
  }
  if (grant === JWT_BEARER && !isCurrentAssertion(form.get('assertion') ?? '')) {
    return refusal('invalid_grant', 'Invalid JWT: check its form and your iat and exp values.');
  }
  if (settings.refuseCredentials)
    return refusal('invalid_grant', 'Invalid grant: account not found');

  const token = {
    access_token: `emulator.${Math.floor(Date.now() + settings.tokenLifetimeMs)}`,
    expires_in: Math.ceil(settings.tokenLifetimeMs / 1000),
    token_type: 'Bearer',
  };
  return { status: 200, body: JSON.stringify(token) };
}

function isCurrentAssertion(assertion: string): boolean {
  const [, payload = '', signature] = assertion.split('.');
  try {
    const { iss, iat, exp } = JSON.parse(Buffer.from(payload, 'base64url').toString());
    const now = Date.now() / 1000;
    return Boolean(signature && iss) && iat <= now + CLOCK_SKEW_S && exp >= now - CLOCK_SKEW_S;
  } catch {
    return false;
  }
}

export function authenticate(settings: ComputeSettings, { headers }: CloudRequest): void {
  const token = /^Bearer (.+)$/i.exec(String(headers.authorization ?? headers.Authorization))?.[1];
  if (token === undefined) {
    throw new ComputeError(
      401,
      'Request is missing required authentication credential.',
      'required',
    );
  }
  const isValid = token === FIXED_TOKEN || Date.now() < Number(ISSUED_TOKEN.exec(token)?.[1]);
  if (!isValid || settings.refuseCredentials) {
    throw new ComputeError(401, 'Request had invalid authentication credentials.');
  }
}
