import { invalid } from './errors.ts';
import type { ProjectScope } from './format.ts';

const REFERENCE =
  /^(?:https?:\/\/[^/]+\/compute\/\w+)?\/?(?:projects\/([^/]+)\/)?(global|(?:zones|regions)\/[^/]+)\/(\w+)\/((?:family\/)?[^/]+)$/;

/** Reads a link or a partial path in a request. One with no project is in the caller's. */
export function parseReference(
  caller: ProjectScope,
  field: string,
  reference: string,
  scopeKind: 'zones' | 'regions' | 'global',
  plural: string,
): ProjectScope & { name: string } {
  const [, project = caller.project, scope, collection, name] = REFERENCE.exec(reference) ?? [];
  if (!scope?.startsWith(scopeKind) || collection !== plural || !name) {
    throw invalid(field, reference, 'The URL is malformed.');
  }
  return { project, scope, name };
}

/** The name in a reference to something that must be in the caller's own zone. */
export function nameInZone(
  caller: ProjectScope,
  field: string,
  reference: string,
  plural: string,
): string {
  const { scope, name } = parseReference(caller, field, reference, 'zones', plural);
  if (scope !== caller.scope) {
    throw invalid(
      field,
      reference,
      `It must be in the same zone as the instance, '${caller.scope}'.`,
    );
  }
  return name;
}
