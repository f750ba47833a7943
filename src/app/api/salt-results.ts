/** Results in salt-cloud's shapes, for its command line and for salt-api. */
import {
  describeShortfall,
  machinesOf,
  type MachineWithId,
  type NodeView,
  type RunView,
} from './run.ts';

type Result = Record<string, unknown>;

export interface ResultEntry {
  provider: string;
  driver: string;
  name: string;
  value: unknown;
}

/** Nests the entries as `{alias: {driver: {name: value}}}` */
export function byProvider(entries: ResultEntry[]): Result {
  return nest(entries, 'provider', (ofAlias) =>
    nest(ofAlias, 'driver', (ofDriver) =>
      Object.fromEntries(ofDriver.map(({ name, value }) => [name, value])),
    ),
  );
}

/** Nests the entries as `{alias: {driver: value}}` */
export function byDriver(entries: Omit<ResultEntry, 'name'>[]): Result {
  return nest(entries, 'provider', (ofAlias) =>
    Object.fromEntries(ofAlias.map(({ driver, value }) => [driver, value])),
  );
}

function nest<Entry extends Omit<ResultEntry, 'name'>>(
  entries: Entry[],
  field: 'provider' | 'driver',
  inner: (group: Entry[]) => Result,
): Result {
  const keys = [...new Set(entries.map((entry) => entry[field]))];
  const groupOf = (key: string) => entries.filter((entry) => entry[field] === key);
  return Object.fromEntries(keys.map((key) => [key, inner(groupOf(key))]));
}

export function shortNode(node: NodeView): Result {
  return {
    id: node.id,
    image: node.image,
    name: node.name,
    private_ips: node.private_ips,
    public_ips: node.public_ips,
    size: node.size,
    state: node.state.toUpperCase(),
    ...node.salt_fields,
    ...ownFields(node),
  };
}

export function fullNode(node: NodeView): Result {
  if (node.salt_fields) return { ...node.extra, ...shortNode(node) };
  return {
    id: node.id,
    name: node.name,
    state: node.state,
    public_ips: node.public_ips,
    private_ips: node.private_ips,
    size: node.size,
    created_at: null,
    image: node.image,
    extra: node.extra,
    _uuid: null,
    ...ownFields(node),
  };
}

/** salt-cloud has no such fields, so each appears only when it has something to say. */
function ownFields({ unknown, not_ready }: NodeView): Result {
  return { ...(not_ready && { not_ready }), ...(Object.keys(unknown).length > 0 && { unknown }) };
}

/** Gives the fields of a full node that `query.selection` names. */
export function selectFields(node: Result, selection: readonly string[] = []): Result {
  return Object.fromEntries(Object.entries(node).filter(([key]) => selection.includes(key)));
}

/** salt-cloud lists the leftover names of an action twice. */
export function notFound(missing: string[]) {
  return missing.length > 0 ? { 'Not Actioned/Not Running': missing, 'Not Found': missing } : {};
}

export function destroyResult(machines: MachineWithId[]): Result {
  return byProvider(machines.map((entry) => ({ ...entry, value: destroyValue(entry) })));
}

function destroyValue(entry: MachineWithId): Result | true {
  if (entry.status !== 'destroyed') return { Error: describeShortfall(entry) };
  return entry.teardown === undefined ? (entry.salt_result ?? true) : { Destroyed: entry.teardown };
}

export function mapResult(machines: MachineWithId[]): Result {
  return createResult(machines, ({ node }) => {
    const state = node?.state ?? 'unknown';
    return {
      Message: state === 'running' ? 'Already running.' : `Already exists, in state ${state}.`,
    };
  });
}

export function profileResult(machines: MachineWithId[]): Result {
  return createResult(machines, ({ name, provider, driver, node }) => {
    const state = node?.state ?? 'unknown';
    const exists = `${name} already exists under ${provider}:${driver}`;
    return { Error: state === 'running' ? exists : `${exists}, in state ${state}` };
  });
}

function createResult(
  machines: MachineWithId[],
  existing: (entry: MachineWithId) => Result,
): Result {
  const outcomeOf = (entry: MachineWithId): Result => {
    const { status, node, changes, replaced } = entry;
    if (status === 'existing') return changes.length > 0 ? { changes } : existing(entry);
    if (status === 'destroyed') return destroyResult([entry]);
    if (status !== 'created' || !node) return { Error: describeShortfall(entry) };
    const added = { ...entry.salt_result, ...deployResult(entry), ...(replaced && { replaced }) };
    return { ...fullNode(node), ...added };
  };
  return Object.fromEntries(machines.map((entry) => [entry.id, outcomeOf(entry)]));
}

function deployResult({ deployed, files, deploy_kwargs }: MachineWithId): Result {
  if (deployed === null) return {};
  const result = { deployed, ...(deploy_kwargs && { deploy_kwargs }) };
  if (!files) return result;
  const pairsOf = (list: typeof files.failed) =>
    list.map(({ local, remote }) => ({ [local]: remote }));
  return {
    ...result,
    'File Upload Success': pairsOf(files.uploaded),
    'File Upload Failure': pairsOf(files.failed),
  };
}

/** Scripts take each key of salt-cloud's result for a machine, so playbooks go under the machines. */
export function withPlaybooks(result: Result, run: RunView): Result {
  if (run.playbooks.length === 0) return result;
  const entries = machinesOf(run)
    .filter(({ action }) => action === 'create')
    .map(({ id, name: machine }) => {
      const own = run.playbooks.map(({ name, status, error, hosts }) => {
        const host = Object.hasOwn(hosts, machine) ? hosts[machine] : null;
        return [name, { status, error, host }] as const;
      });
      return [id, { ...(result[id] as object), playbooks: Object.fromEntries(own) }] as const;
    });
  return { ...result, ...Object.fromEntries(entries) };
}
