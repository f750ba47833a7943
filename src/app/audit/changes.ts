/** Entries for what changes no cloud, but decides who may or what will. Each goes in the commit of its change. */
import type { RecordWrite } from '../../store/backend.ts';
import { auditWrites, newAuditEntry, type AuditEntry } from '../../store/records/audit.ts';
import type { Caller } from '../scope/caller.ts';

/** Only the fields that are named here are recorded, so a stored token may be given as it is. */
export function recordTokenChange(
  caller: string,
  operation: 'create' | 'revoke',
  { name, role, scope, expiresAt }: Caller,
): RecordWrite[] {
  const terms = [
    `role ${role}`,
    scope?.maps && `maps ${scope.maps.join(' ')}`,
    scope?.profiles && `profiles ${scope.profiles.join(' ')}`,
    expiresAt && `expires ${expiresAt}`,
  ];
  const detail = `token ${name} (${terms.filter(Boolean).join(', ')})`;
  return auditWrites(
    newAuditEntry({ kind: 'token', caller, operation, detail, outcome: 'succeeded' }),
  );
}

export function recordControl(
  caller: string,
  operation: 'cancel' | 'restore',
  about: Pick<AuditEntry, 'detail' | 'run' | 'mapId'>,
): RecordWrite[] {
  return auditWrites(
    newAuditEntry({ kind: 'control', caller, operation, ...about, outcome: 'succeeded' }),
  );
}
