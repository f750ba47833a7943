import type { Difference } from '../../drivers/drift.ts';
import { isSecretName, REDACTED } from '../../events/secrets.ts';
import { redact } from '../../events/serializer.ts';
import { rootOf } from '../../plan/drift.ts';

export const isMetadata = ({ field }: Pick<Difference, 'field'>): boolean =>
  rootOf(field) === 'metadata';

/** Still tells whether a value is missing or unwanted. */
export const concealed = (value: unknown) => (value === null ? null : REDACTED);

/**
 * What stands where a secret is wanted was most likely a secret too. So may metadata have been that
 * the files no longer have.
 */
export function withoutSecrets(difference: Difference, secrets: string[]): Difference {
  const { field, wanted, found } = difference;
  const isSecret =
    field.split('.').some(isSecretName) ||
    (wanted === null && isMetadata(difference)) ||
    JSON.stringify(redact(wanted, secrets)) !== JSON.stringify(wanted);
  if (isSecret) return { ...difference, wanted: concealed(wanted), found: concealed(found) };
  return { ...difference, found: redact(found, secrets) };
}
