/**
 * Hides secrets in what comes back from a cloud, before it is stored or shown to anyone. A secret is
 * known by its value, by the name of its key, or by its place: a key that the files take from sdb.
 */
import type { Configuration } from '../../config/configuration.ts';
import type { SecretPlace } from '../../config/providers/known-secrets.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import { stringsIn } from '../../config/keys/secrets.ts';
import type { Difference } from '../../drivers/contract/drift.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import {
  CONFIDENTIAL_KEYS,
  isEntry,
  mapChildren,
  splitAtOutput,
} from '../../events/confidential.ts';
import { containsSecret, DISTINCTIVE_LENGTH, isSecretName, REDACTED } from '../../base/secrets.ts';
import { redact } from '../../events/serializer.ts';
import { rootOf } from '../../plan/drift.ts';
import type { Failure, Plan } from '../../plan/plan.ts';
import type { StoredMachine } from '../../store/records/run-state.ts';

export type SecretSource = Pick<Configuration, 'listSecrets' | 'listSecretPlaces'>;

/** The fields of a machine whose keys are the user's own, and so never a setting's name. */
const OWN_KEYS = new Set(['labels', 'metadata']);

export const isMetadata = ({ field }: Pick<Difference, 'field'>): boolean =>
  rootOf(field) === 'metadata';

/** Still tells whether a value is missing or unwanted. */
export const concealed = (value: unknown) => (value === null ? null : REDACTED);

export class Redactor {
  readonly secrets: string[];
  private readonly files?: SecretSource;
  private readonly spec?: MachineSpec;

  /** The spec adds the secrets of the machine's own entry in its map. */
  constructor(files?: SecretSource, spec?: MachineSpec) {
    this.files = files;
    this.spec = spec;
    const own = spec?.secrets.map(({ value }) => value) ?? [];
    this.secrets = [...(files?.listSecrets() ?? []), ...own];
  }

  data<Value>(value: Value): Value {
    return redact(value, this.secrets);
  }

  /** A cloud that refuses a request may quote it, and a message goes into events. */
  message(text: string): string {
    const [own, announcement, output] = splitAtOutput(text);
    const hidden = [...this.secrets, ...this.confidentialValuesIn(own)];
    // The output is found again by its announcement, which no secret may therefore alter.
    return redact(own, hidden) + announcement + this.data(output);
  }

  failure(failure: Failure): Failure {
    return { ...failure, message: this.message(failure.message) };
  }

  /**
   * Hides the machine's secrets. Its name, location, size, image and addresses identify it, and
   * stay.
   */
  machine(machine: Machine): Machine {
    const places = this.placesOf(machine);
    const hide = <Value>(value: Value) => this.data(hideAt(places, value, []) as Value);
    const { labels, tags, extra } = machine;
    return { ...machine, ...hide({ labels, tags }), extra: hide(extra) };
  }

  /** Lists the labels and tags that `machine` hides. References can copy them to other machines. */
  secretsOn(machine: Machine): string[] {
    const { labels = {}, tags = [] } = machine;
    const shown = this.machine({ ...machine, extra: {} });
    return [
      ...Object.entries(labels).flatMap(([key, text]) =>
        shown.labels?.[key] === text ? [] : text,
      ),
      ...tags.filter((tag, index) => shown.tags?.[index] !== tag),
    ].filter(Boolean);
  }

  /**
   * Hides the secrets of a difference. A value that was found where a secret is wanted was most
   * likely a secret too, and metadata that the files no longer have may have been one.
   */
  difference(difference: Difference, machine: Pick<Machine, 'profile'>): Difference {
    const { field, wanted, found } = difference;
    const path = field.split('.');
    const isSecret =
      path.some(isSecretName) ||
      this.placesOf(machine).some((place) => startsWith(path, place.path)) ||
      (wanted === null && isMetadata(difference)) ||
      JSON.stringify(this.data(wanted)) !== JSON.stringify(wanted);
    if (isSecret) return { ...difference, wanted: concealed(wanted), found: concealed(found) };
    return { ...difference, found: this.data(found) };
  }

  /** Redacts a stored record again, since 0.1.0 hid less and the files may have gained a secret. */
  runMachine<Entry extends Omit<StoredMachine, 'goal'>>(entry: Entry): Entry {
    if (this.secrets.length === 0 && this.placesOf(entry).length === 0) return entry;
    const { machine, failure, warnings, notes } = entry;
    return {
      ...entry,
      machine: machine && this.machine(machine),
      failure: failure && this.failure(failure),
      warnings: warnings.map((warning) => this.message(warning)),
      notes: notes.map((note) => ({ ...note, text: this.message(note.text) })),
    };
  }

  private placesOf({ profile }: Pick<Machine, 'profile'>): SecretPlace[] {
    const profiles = new Set([profile, this.spec?.profile ?? profile]);
    return [...profiles].flatMap((one) => this.files?.listSecretPlaces(one) ?? []);
  }

  /**
   * Finds the confidential values that the text quotes. A short one counts only in quotes, and one
   * that the spec also has in the open, such as its zone, not at all: the message must stay
   * readable.
   */
  private confidentialValuesIn(text: string): string[] {
    if (!this.spec) return [];
    const { settings, deployment, name, profile, provider, locations } = this.spec;
    const { env, args } = deployment?.install?.script ?? {};
    const fields = Object.entries(settings ?? {});
    const confidential = fields.filter(([key]) => CONFIDENTIAL_KEYS.has(key));
    const quoted = [...stringsIn([env, args, confidential.map(([, value]) => value)])].filter(
      (value) =>
        value.length >= DISTINCTIVE_LENGTH ||
        text.includes(`"${value}"`) ||
        text.includes(`'${value}'`),
    );
    if (quoted.length === 0) return [];
    const others = fields.filter((field) => !confidential.includes(field));
    const open = stringsIn([name, profile, provider, locations, others]);
    return quoted.filter((value) => !open.has(value));
  }
}

/** Hides the secrets in everything that a plan says. Its specs keep theirs, for the run. */
export function redactPlan(plan: Plan, files: SecretSource): Plan {
  const actions = plan.actions.map((action) => {
    const failure = action.kind === 'blocked' ? action.failure : action.uncompared;
    if (!failure && !action.notes) return action;
    const redactor = new Redactor(files, 'spec' in action ? action.spec : undefined);
    const said = {
      reason: redactor.message(action.reason),
      notes: action.notes?.map((note) => redactor.message(note)),
      uncompared: action.uncompared && redactor.failure(action.uncompared),
    };
    return action.kind === 'blocked'
      ? { ...action, ...said, failure: redactor.failure(action.failure) }
      : { ...action, ...said };
  });
  return { ...plan, actions, warnings: new Redactor(files).data(plan.warnings) };
}

/**
 * Returns the lookups that may be stored. A worker repeats the others, such as a subnetwork from
 * sdb.
 */
export function lookupsWithoutSecrets(lookups: object, { actions }: Plan): [string, unknown][] {
  const secrets = new Set<string>();
  for (const action of actions) {
    for (const { value } of ('spec' in action && action.spec?.secrets) || []) {
      // Every lookup names its account, as every stored record does.
      if (!action.target.account.includes(value)) secrets.add(value);
    }
  }
  return Object.entries(lookups).filter((lookup) => {
    const text = JSON.stringify(lookup);
    return ![...secrets].some((secret) => containsSecret(text, secret));
  });
}

const startsWith = (path: string[], start: string[]): boolean =>
  start.every((key, index) => path[index] === key);

function hideAt(places: SecretPlace[], value: unknown, path: string[]): unknown {
  if (places.length === 0) return value;
  if (typeof value === 'string') {
    // A cloud may group the settings, as in `config.description`.
    const paths = OWN_KEYS.has(path[0] ?? '') ? [path] : [path, path.slice(1)];
    const isSecret = places.some(
      (place) => !place.except.includes(value) && paths.some((one) => startsWith(one, place.path)),
    );
    return isSecret ? REDACTED : value;
  }
  // The entry `{key, value}` among the `items` of metadata stands for `metadata.KEY`.
  if (isEntry(value) && 'value' in value) {
    return { ...value, value: hideAt(places, value.value, [...path.slice(0, -1), value.key]) };
  }
  return mapChildren(value, (child, key) =>
    hideAt(places, child, Array.isArray(value) ? path : [...path, key]),
  );
}
