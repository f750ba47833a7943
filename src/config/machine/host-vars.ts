import { secretsAsText } from './deploy.ts';
import type { RecordReader } from '../keys/reader.ts';
import type { FoundSecret } from '../keys/secrets.ts';

const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

/** Undefined when there are none. */
export function readHostVars(
  reader: RecordReader,
  secrets: readonly FoundSecret[],
): Record<string, unknown> | undefined {
  const variables = reader.mapping('host_vars') ?? {};
  const names = Object.keys(variables);
  for (const name of names.filter((one) => !VARIABLE_NAME.test(one))) {
    const detail = `"${name}" cannot name an Ansible variable. Use letters, digits and "_", and no digit first.`;
    reader.section('host_vars')?.error(name, 'Invalid value', detail);
  }
  return names.length > 0 ? secretsAsText(variables, secrets) : undefined;
}
