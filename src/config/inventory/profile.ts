import { resolveProfile } from '../providers/profile.ts';
import type { Definitions } from '../providers/definitions.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { readHostVars } from '../machine/machine.ts';
import { RecordReader } from '../keys/reader.ts';
import type { MachineSpec } from '../model/spec.ts';
import { groupNameProblem } from '../keys/ansible-names.ts';
import { readRoute } from '../machine/route.ts';

/** What the files say of a host. A machine's spec is one. */
export type HostSettings = Pick<
  MachineSpec,
  | 'profile'
  | 'provider'
  | 'account'
  | 'groups'
  | 'hostVars'
  | 'postedHostVars'
  | 'references'
  | 'deployment'
  | 'route'
  | 'secrets'
>;

/**
 * Works for a profile that only a map would complete. Returns undefined if the profile has no
 * usable provider.
 */
export function readHostSettings(
  definitions: Definitions,
  name: string,
): { settings: HostSettings; diagnostics: Diagnostic[] } | undefined {
  const profile = definitions.profiles.get(name);
  const resolved = profile && resolveProfile(definitions, profile).resolved;
  if (!resolved) return undefined;

  const { record, provider, schema, secrets } = resolved;
  const { directory } = definitions.sources;
  const reader = new RecordReader(record, directory);
  const groups = reader.names('groups') ?? [];
  for (const problem of groups.map(groupNameProblem)) {
    if (problem) reader.error('groups', 'Invalid name', problem);
  }
  const { dialect } = schema;
  const isDeployed = (reader.boolean('deploy') ?? true) || dialect.alwaysLogsIn === true;
  const settings = {
    profile: name,
    provider: provider.alias,
    account: provider.account,
    groups,
    hostVars: readHostVars(reader, secrets),
    route: readRoute(record, { directory, dialect, isDeployed }),
    secrets,
  };
  return { settings, diagnostics: reader.findings(secrets) };
}
