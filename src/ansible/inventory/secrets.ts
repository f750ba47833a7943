import { hideSecrets, isSecretName } from '../../base/secrets.ts';
import { Literal } from './literal.ts';

/** Text such as `{{ vault_password }}` is no secret, since it tells only where one is. */
const NAMES_A_VARIABLE = /^\{\{ *[\w.]+ *\}\}$/;

/** Whether the value is a secret, or has one anywhere inside. A switch is none. */
export function holdsSecret(name: string, value: unknown, secrets: readonly string[]): boolean {
  if (value === null || typeof value === 'boolean') return false;
  if (typeof value === 'string' && NAMES_A_VARIABLE.test(value)) return false;
  if (isSecretName(name)) return true;
  const plain = value instanceof Literal ? value.text : value;
  if (typeof plain === 'string') return hideSecrets(plain, secrets, plain.length) !== plain;
  if (typeof plain !== 'object') return false;
  return Object.entries(plain).some(([key, item]) => holdsSecret(key, item, secrets));
}
