/** Refuses the settings that would change a machine in salt-cloud, and that cloudctl does not follow. */
import type { Sources } from '../files/sources.ts';
import type { KeyDiagnostic, RecordReader } from '../keys/reader.ts';
import type { KeySchema } from '../keys/schema.ts';
import type { DeploySettings } from '../model/deploy.ts';
import { isNull, type Mapping, type Node } from '../yaml/tree.ts';

/** These commands do what the jump host's own forwarding does. */
const FORWARDING = [
  /^-W\s*\[?%h\]?:%p$/,
  /^(?:exec\s+)?(?:\S*\/)?(?:nc|ncat|netcat)(?:\.\w+)?(?:\s+-[46Nnv]+|\s+-[qw]\s*\d+s?)*\s+%h\s+%p$/,
  /^(?:exec\s+)?(?:\S*\/)?socat\s+(?:-|stdio)\s+tcp[46]?:%h:%p$/i,
];

function onlyForwards(command = ''): boolean {
  const bare = command.replace(/\s2>\s*\/dev\/null/, '').trim();
  return bare === '' || FORWARDING.some((form) => form.test(bare));
}

export function refuseGatewayCommand(
  reader: RecordReader,
  deployment: DeploySettings | undefined,
): void {
  if (!deployment?.gateway) return;
  const key = 'ssh_gateway_command';
  const owner = [reader.section('gateway'), reader].find((one) => one?.raw(key));
  if (!owner || onlyForwards(owner.string(key))) return;
  const detail = `cloudctl runs no command on the jump host, which must forward the connection itself. Remove "${key}" if it can reach the machine directly.`;
  owner.error(key, 'Unsupported key', detail);
}

/**
 * salt-cloud takes a cloud's own keys, such as `location`, from the master's file too. To follow it
 * would change the machines that were made without them, so the main file has to say what is meant.
 */
export function refuseMastersKeys(
  { master, main, isMigrated }: Sources,
  schema: KeySchema,
  record: Mapping,
): KeyDiagnostic[] {
  // Only a driver that succeeds one of salt-cloud's has `migration`.
  const { machineKeys, migration } = schema.dialect;
  if (!isMigrated || !migration) return [];

  const isGlobal = (key: string, node: Node) =>
    schema.takesFromMain(key, 'machine', node) &&
    machineKeys.includes(key) &&
    !migration.mainKeysIgnoredByMaps?.includes(key);

  function takesEffect(key: string, node: Node): boolean {
    if (isNull(node) || !isGlobal(key, node) || main.root.entries.has(key)) return false;
    // A mapping merges with the machine's own.
    return node.kind === 'mapping' || !record.entries.has(key);
  }

  const findings: KeyDiagnostic[] = [];
  for (const [key, node] of master.root.entries) {
    if (!takesEffect(key, node)) continue;
    findings.push({
      severity: 'error',
      summary: "Machine key in the master's file",
      detail: `salt-cloud applies "${key}" of the master's file to its machines. Copy it to the main cloud file to keep that, or write "${key}: null" there.`,
      at: node.at,
      isAboutAbsentKey: false,
    });
  }
  return findings;
}
