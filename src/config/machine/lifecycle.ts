/** Reads `ready`, `before_stop` and `after_ready`. */
import type { RecordReader } from '../keys/reader.ts';
import type { Level } from '../keys/secrets.ts';
import {
  TRY_SECONDS,
  type Check,
  type Hook,
  type Lifecycle,
  type Probe,
  type ShellCommand,
} from '../model/lifecycle.ts';
import { childOf, filterKeys, isNull, mapping, type Mapping } from '../yaml/tree.ts';
import { readAccess, readCount, HIGHEST_PORT } from './access.ts';
import { readMinionId, type DeploySource } from './deploy.ts';

const COMMANDS = ['ssh', 'run'] as const;
const CHECKS = ['http', 'tcp', ...COMMANDS, 'salt'] as const;
const READY_SECONDS = 600;
const HOOK_SECONDS = 600;

/** Returns undefined for a machine that has no probe and no hook. */
export function readLifecycle(source: DeploySource): Lifecycle | undefined {
  const { reader, directory, dialect, login } = source;
  const ready = readProbe(source);
  const beforeStop = readHooks(reader, 'before_stop');
  const afterReady = readHooks(reader, 'after_ready');
  if (!ready && beforeStop.length + afterReady.length === 0) return undefined;

  const access = readAccess(reader, { directory, dialect, ...login });
  return { ready, beforeStop, afterReady, directory, access: { ...access, inlineScript: [] } };
}

function readProbe(source: DeploySource): Probe | undefined {
  const { reader } = source;
  if (reader.raw('ready') === false) return undefined;
  const ready = reader.section('ready');
  if (!ready) return undefined;
  refuseOtherKeys(ready, 'ready', [...CHECKS, 'timeout', 'stable_for', 'try_timeout']);

  const [kind, other] = CHECKS.filter((one) => isSet(ready, one));
  if (!kind || other) {
    const detail = '"ready" needs exactly one of "http", "tcp", "ssh", "run" and "salt".';
    if (other) ready.error(other, 'Invalid value', detail);
    else reader.error('ready', 'Invalid value', `${detail} "ready: False" turns a probe off.`);
    return undefined;
  }
  const check = kind === 'salt' ? readPing(ready, source) : readCheck(ready, kind);
  const timeout = readCount(ready, 'timeout') ?? READY_SECONDS;
  const stableFor = ready.integer('stable_for') ?? 0;
  if (stableFor < 0) {
    ready.error('stable_for', 'Value out of range', '"stable_for" must be 0 or more.');
  }
  const tryTimeout = readCount(ready, 'try_timeout') ?? TRY_SECONDS[kind];
  return check && { check, timeout, stableFor, tryTimeout };
}

/** The levels rise, and are merged key by key. Yet an entry's check must take the place of its profile's. */
export function withLastCheck(record: Mapping, levels: Level[]): Mapping {
  const ready = record.entries.get('ready');
  if (ready?.kind !== 'mapping') return record;
  const namedIn = ({ settings }: Level): string[] =>
    CHECKS.filter((kind) => {
      const node = childOf(settings.entries.get('ready'), kind);
      return node !== undefined && !isNull(node);
    });
  const chosen = levels.map(namedIn).findLast((kinds) => kinds.length > 0);
  if (!chosen) return record;
  const kept = filterKeys(
    ready,
    (key) => chosen.includes(key) || !CHECKS.some((one) => one === key),
  );
  return mapping(new Map(record.entries).set('ready', kept), record.at);
}

function readCheck(ready: RecordReader, kind: Exclude<Check['kind'], 'salt'>): Check | undefined {
  if (kind === 'http') return readHttp(ready);
  if (kind !== 'tcp') return readCommand(ready, kind);
  const port = readCount(ready, 'tcp', HIGHEST_PORT);
  return port === undefined ? undefined : { kind, port };
}

function readPing(ready: RecordReader, source: DeploySource): Check | undefined {
  const isOn = ready.boolean('salt');
  if (isOn)
    return { kind: 'salt', id: readMinionId(source, source.reader.mapping('minion') ?? {}) };
  if (isOn === false) {
    ready.error(
      'salt',
      'Invalid value',
      '"salt" can only be True. "ready: False" turns a probe off.',
    );
  }
  return undefined;
}

function readHttp(ready: RecordReader): Check | undefined {
  if (typeof ready.raw('http') !== 'object') {
    const detail = '"http" must be a mapping, such as {port: 8080, path: /health}.';
    ready.error('http', 'Wrong type', detail);
    return undefined;
  }
  const http = ready.section('http');
  if (!http) return undefined;
  refuseOtherKeys(http, 'http', ['port', 'path']);
  const path = http.string('path') ?? '/';
  if (!/^\/[!-"$-~]*$/.test(path)) {
    const detail =
      '"path" must start with "/". Write a space, a "#" or any letter outside ASCII as in a URL, such as "%20".';
    http.error('path', 'Invalid value', detail);
  }
  return { kind: 'http', port: readCount(http, 'port', HIGHEST_PORT) ?? 80, path };
}

function readHooks(reader: RecordReader, key: string): Hook[] {
  const example = 'Write each as {ssh: COMMAND} or {run: COMMAND}.';
  return reader.sections(key, example).flatMap((hook) => {
    refuseOtherKeys(hook, key, [...COMMANDS, 'timeout']);
    const [kind, ...others] = COMMANDS.filter((one) => isSet(hook, one));
    if (!kind || others.length > 0) {
      reader.error(
        key,
        'Invalid value',
        `A hook of "${key}" needs exactly one command. ${example}`,
      );
      return [];
    }
    const command = readCommand(hook, kind);
    return command ? { ...command, timeout: readCount(hook, 'timeout') ?? HOOK_SECONDS } : [];
  });
}

function readCommand(reader: RecordReader, kind: ShellCommand['kind']): ShellCommand | undefined {
  // YAML reads the commands `true` and `false` as booleans.
  const written = reader.raw(kind);
  const text = typeof written === 'boolean' ? String(written) : reader.string(kind);
  if (text?.trim() === '') reader.error(kind, 'Invalid value', `"${kind}" has no command.`);
  return text === undefined ? undefined : { kind, text };
}

const isSet = (reader: RecordReader, key: string): boolean => (reader.raw(key) ?? null) !== null;

/** A misspelt `stable_for` or `timeout` would weaken the gate in silence. */
function refuseOtherKeys(section: RecordReader, name: string, known: string[]): void {
  for (const key of section.keys().filter((one) => !known.includes(one))) {
    const detail = `"${name}" has no key "${key}".${section.suggest(key, known)}`;
    section.error(key, 'Unknown key', detail);
  }
}
