import { resolveReferences, UnresolvedReference, type Scope } from '../../plan/references.ts';
import type { Findings } from './findings.ts';
import type { Variables } from './inventory.ts';
import { asLiteral, isWrapperKey, mapLeaves, Literal } from './literal.ts';
import type { Member } from './members.ts';
import { hideSecrets, isSecretName } from '../../base/secrets.ts';

export interface HostVars {
  open: Variables;
  /** No expression sees these, so that a secret cannot come out as a group or another variable. */
  secret: Variables;
  /** Names whose references have no value. What they were to override must not stand in. */
  unknown: string[];
}

/** Only what the operator's own files say, with no fact in it, may be a template for Ansible. */
export function hostVarsOf(
  { target, settings }: Member,
  { read, secrets }: { read: Scope['read']; secrets: readonly string[] },
  findings: Findings,
): HostVars {
  const result: HostVars = { open: {}, secret: {}, unknown: [] };
  const scope = { machines: settings?.references?.machines, read };
  const posted = new Set(settings?.postedHostVars);

  for (const [name, written] of Object.entries(settings?.hostVars ?? {})) {
    if (isWrapperKey(name)) continue;
    try {
      const resolved = resolveReferences(written, scope, { mark: asLiteral });
      const value = posted.has(name) ? asLiteral(resolved) : mapLeaves(resolved, (leaf) => leaf);
      if (holdsSecret(name, value, secrets)) result.secret[name] = mapLeaves(value, guardSecret);
      else result.open[name] = value;
    } catch (error) {
      if (!(error instanceof UnresolvedReference)) throw error;
      findings.warn(`The variable "${name}" is left out. ${error.message}`, target.name);
      result.unknown.push(name);
    }
  }
  return result;
}

/** A password may hold braces by chance. */
function guardSecret(leaf: unknown): unknown {
  return typeof leaf === 'string' && /^\{\{.*\}\}$/s.test(leaf) ? leaf : asLiteral(leaf);
}

/** Text such as `{{ vault_password }}` is no secret, since it tells only where one is. */
const NAMES_A_VARIABLE = /^\{\{ *[\w.]+ *\}\}$/;

/** Whether the value is a secret, or has one anywhere inside. A switch is none. */
function holdsSecret(name: string, value: unknown, secrets: readonly string[]): boolean {
  if (value === null || typeof value === 'boolean') return false;
  if (typeof value === 'string' && NAMES_A_VARIABLE.test(value)) return false;
  if (isSecretName(name)) return true;
  const plain = value instanceof Literal ? value.text : value;
  if (typeof plain === 'string') return hideSecrets(plain, secrets, plain.length) !== plain;
  if (typeof plain !== 'object') return false;
  return Object.entries(plain).some(([key, item]) => holdsSecret(key, item, secrets));
}
