/** Results in salt-cloud's shapes, for its command line and for salt-api. */
import type { Machine } from '../../drivers/contract/driver.ts';
import { Redactor, type SecretSource } from '../../engine/index.ts';
import { causeOf, type RunMachine } from '../../store/records/run-state.ts';

type Result = Record<string, unknown>;

export interface ProviderEntry {
  provider: string;
  driver: string;
  name: string;
  value: unknown;
}

/** `{alias: {driver: {name: value}}}` */
export function byProvider(entries: ProviderEntry[]): Result {
  return nest(entries, 'provider', (ofAlias) =>
    nest(ofAlias, 'driver', (ofDriver) =>
      Object.fromEntries(ofDriver.map(({ name, value }) => [name, value])),
    ),
  );
}

/** `{alias: {driver: value}}` */
export function byDriver(entries: Omit<ProviderEntry, 'name'>[]): Result {
  return nest(entries, 'provider', (ofAlias) =>
    Object.fromEntries(ofAlias.map(({ driver, value }) => [driver, value])),
  );
}

function nest<Entry extends Omit<ProviderEntry, 'name'>>(
  entries: Entry[],
  field: 'provider' | 'driver',
  inner: (group: Entry[]) => Result,
): Result {
  const keys = [...new Set(entries.map((entry) => entry[field]))];
  const groupOf = (key: string) => entries.filter((entry) => entry[field] === key);
  return Object.fromEntries(keys.map((key) => [key, inner(groupOf(key))]));
}

export function shortNode(machine: Machine): Result {
  return {
    id: machine.id,
    image: machine.image,
    name: machine.name,
    private_ips: machine.privateIps,
    public_ips: machine.publicIps,
    size: machine.size,
    state: machine.state.toUpperCase(),
    ...unknownField(machine),
  };
}

export function fullNode(machine: Machine): Result {
  return {
    id: machine.id,
    name: machine.name,
    state: machine.state,
    public_ips: machine.publicIps,
    private_ips: machine.privateIps,
    size: machine.size,
    created_at: null,
    image: machine.image,
    extra: machine.extra,
    _uuid: null,
    ...unknownField(machine),
  };
}

/** What the cloud could not tell of a machine, each with the reason. */
export function unknownsOf({ unreachable, unknownAddresses }: Machine) {
  const addresses = unreachable ?? unknownAddresses?.reason;
  return {
    ...(unreachable !== undefined && { state: unreachable }),
    ...(addresses !== undefined && { addresses }),
  };
}

/** salt-cloud has no such field, so it appears only when it has something to say. */
function unknownField(machine: Machine): Result {
  const unknown = unknownsOf(machine);
  return Object.keys(unknown).length > 0 ? { unknown } : {};
}

/** A full node fresh from the cloud, which may hold secrets of the files. */
export function shownNode(machine: Machine, files: SecretSource): Result {
  return fullNode(new Redactor(files).machine(machine));
}

/** The fields of a full node that `query.selection` names. */
export function selectFields(node: Result, selection: readonly string[] = []): Result {
  return Object.fromEntries(Object.entries(node).filter(([key]) => selection.includes(key)));
}

export function destroyResult(machines: RunMachine[]): Result {
  return byProvider(
    machines.map((entry) => ({
      ...entry.target,
      value: destroyValue(entry),
    })),
  );
}

function destroyValue(entry: RunMachine): Result | true {
  if (entry.status !== 'destroyed') return { Error: causeOf(entry) };
  return entry.teardown === undefined ? true : { Destroyed: entry.teardown };
}

export interface ResultOptions {
  showDeployArgs?: boolean;
}

export function mapResult(machines: RunMachine[], options: ResultOptions = {}): Result {
  return createResult(machines, options, ({ machine }) => {
    const state = machine?.state ?? 'unknown';
    return {
      Message: state === 'running' ? 'Already running.' : `Already exists, in state ${state}.`,
    };
  });
}

export function profileResult(machines: RunMachine[], options: ResultOptions = {}): Result {
  return createResult(machines, options, ({ target, machine }) => {
    const state = machine?.state ?? 'unknown';
    const exists = `${target.name} already exists under ${target.provider}:${target.driver}`;
    return { Error: state === 'running' ? exists : `${exists}, in state ${state}` };
  });
}

function deployResult(
  { deploy: { isInstalled, files, kwargs } = {} }: RunMachine,
  { showDeployArgs }: ResultOptions,
): Result {
  if (isInstalled === undefined) return {};
  const result = { deployed: isInstalled, ...(showDeployArgs && { deploy_kwargs: kwargs }) };
  if (!files) return result;
  const pairsOf = (list: typeof files.failed) =>
    list.map(({ local, remote }) => ({ [local]: remote }));
  return {
    ...result,
    'File Upload Success': pairsOf(files.uploaded),
    'File Upload Failure': pairsOf(files.failed),
  };
}

function createResult(
  machines: RunMachine[],
  options: ResultOptions,
  existing: (entry: RunMachine) => Result,
): Result {
  const outcomeOf = (entry: RunMachine): Result => {
    const { changes, replaced } = entry;
    if (entry.status === 'existing') return changes ? { changes } : existing(entry);
    if (entry.status === 'destroyed') return destroyResult([entry]);
    if (entry.status === 'created' && entry.machine)
      return {
        ...fullNode(entry.machine),
        ...deployResult(entry, options),
        ...(replaced && { replaced }),
      };
    return { Error: causeOf(entry) };
  };
  return Object.fromEntries(machines.map((entry) => [entry.id, outcomeOf(entry)]));
}
