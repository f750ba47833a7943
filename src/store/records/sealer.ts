import { createCipheriv, createDecipheriv, randomBytes, randomUUID } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { ensureFolder, giveToFolderOwner } from '../../base/ownership.ts';
import { stringsIn } from '../../config/keys/secrets.ts';
import { BackendError } from '../errors.ts';
import type { Configuration } from '../../config/configuration.ts';
import { FREE_TEXT_KEYS } from '../../config/keys/names.ts';
import type { Playbook } from '../../config/model/playbook.ts';
import type {
  LifecycleSettings,
  MachineSpec,
  Secret,
  SecretReference,
} from '../../config/model/spec.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { containsSecret, isSecretName, showsSecret } from '../../base/secrets.ts';
import type { MasterLogin } from '../../plan/minion-keys.ts';
import type { FactSheet } from '../../plan/references.ts';

const CIPHER = 'aes-256-gcm';
const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const STAND_IN = 'redacted';

type HiddenSecret = { reference: SecretReference } | { sealed: string };

/**
 * The stored form of a value with secrets: `body` has an empty string at each of the `places` of a
 * secret.
 */
interface Protected<Body> {
  body: Body;
  secrets: (HiddenSecret & { places: Path[] })[];
}

export type ProtectedSpec = Protected<Omit<MachineSpec, 'secrets'>>;
export type ProtectedLifecycle = Protected<Omit<LifecycleSettings, 'secrets'>>;
export type ProtectedMaster = Protected<Omit<MasterLogin, 'secrets'>>;
export type ProtectedPlaybook = Protected<Omit<Playbook, 'secrets'>>;
/** A sheet without secrets is stored as it is. */
export type ProtectedFacts<Sheet> = Sheet & Partial<Pick<Protected<Sheet>, 'secrets'>>;

type Path = string[];
type Replace = (text: string, path: Path) => string;
type Rewriter<Body> = (body: Body, replace: Replace) => Body;

/** Rebuilds plain data with each string replaced. */
function rewrite(value: unknown, path: Path, replace: Replace): unknown {
  if (typeof value === 'string') return replace(value, path);
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value).map(
    ([key, item]) => [key, rewrite(item, [...path, key], replace)] as const,
  );
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

/** Secrets stand only in these fields. The rest is how the engine finds the machine. */
function rewriteSpec(spec: ProtectedSpec['body'], replace: Replace): ProtectedSpec['body'] {
  const { settings, eventFilters, deployment, hostVars, route, lifecycle } = spec;
  const fields = {
    settings,
    eventFilters,
    ...(deployment && { deployment }),
    ...(hostVars && { hostVars }),
    ...(route && { route }),
    ...(lifecycle && { lifecycle }),
  };
  // These are stored openly anyway, and the machine is marked with them.
  const isName = (text: string) => text === spec.name || text === spec.profile;
  const replaceOthers: Replace = (text, path) => (isName(text) ? text : replace(text, path));
  return { ...spec, ...(rewrite(fields, [], replaceOthers) as object) };
}

function rewriteLifecycle(
  settings: ProtectedLifecycle['body'],
  replace: Replace,
): ProtectedLifecycle['body'] {
  return { ...settings, ...(rewrite({ lifecycle: settings.lifecycle }, [], replace) as object) };
}

function rewriteMaster(master: ProtectedMaster['body'], replace: Replace): ProtectedMaster['body'] {
  return { ...master, ...(rewrite({ access: master.access }, [], replace) as object) };
}

function rewritePlaybook(
  playbook: ProtectedPlaybook['body'],
  replace: Replace,
): ProtectedPlaybook['body'] {
  return { ...playbook, ...(rewrite({ extraVars: playbook.extraVars }, [], replace) as object) };
}

function rewriteFacts<Sheet extends FactSheet>(sheet: Sheet, replace: Replace): Sheet {
  const { labels, tags } = sheet.facts;
  const rewritten = rewrite({ labels, tags }, [], replace) as object;
  return { ...sheet, facts: { ...sheet.facts, ...rewritten } };
}

/** The emulator checks the driver's other settings, such as a network, so they are sent as they are. */
function standInFor(text: string, path: Path): string {
  if (path.at(-2) === 'tags') return `${STAND_IN}-${path.at(-1)}`;
  const isFreeText = path.some(
    (key) => FREE_TEXT_KEYS.includes(key.toLowerCase()) || isSecretName(key),
  );
  return path[0] !== 'settings' || isFreeText || showsSecret(text) ? STAND_IN : text;
}

const holdsAny = (text: string, secrets: Secret[]): boolean =>
  secrets.some(({ value }) => containsSecret(text, value));

function usedIn(value: unknown, secrets: Secret[]): Secret[] {
  const texts = [...stringsIn(value)];
  return secrets.filter((secret) => texts.some((text) => containsSecret(text, secret.value)));
}

/** Keeps secrets out of the store: by reference where configuration holds them, else sealed. */
export class Sealer {
  private readonly keyFile: string;
  private readonly isEmulated: boolean;
  private key?: Buffer;

  /**
   * The emulator keeps what it is sent on disk, so an emulated run sends it stand-ins for secrets.
   */
  constructor(keyFile: string, { isEmulated = false } = {}) {
    this.isEmulated = isEmulated;
    this.keyFile = keyFile;
  }

  protect({ secrets, ...spec }: MachineSpec): ProtectedSpec {
    return this.takeOut(secrets, spec, rewriteSpec);
  }

  /** Returns the spec as `reveal` would give it back. */
  asSent(spec: MachineSpec): MachineSpec {
    if (!this.isEmulated || spec.secrets.length === 0) return spec;
    const replace: Replace = (text, path) =>
      holdsAny(text, spec.secrets) ? standInFor(text, path) : text;
    return { ...spec, ...rewriteSpec(spec, replace) };
  }

  /** The result outlives the files, so it depends on no secret that it does not use. */
  protectLifecycle({ secrets, ...settings }: LifecycleSettings): ProtectedLifecycle {
    return this.takeOut(usedIn(settings.lifecycle, secrets), settings, rewriteLifecycle);
  }

  protectMaster({ secrets, ...master }: MasterLogin): ProtectedMaster {
    return this.takeOut(usedIn(master.access, secrets), master, rewriteMaster);
  }

  protectPlaybook({ secrets, ...playbook }: Playbook): ProtectedPlaybook {
    return this.takeOut(secrets, playbook, rewritePlaybook);
  }

  /** `secrets` are those among the labels and tags of the machine. */
  protectFacts<Sheet extends FactSheet>(sheet: Sheet, secrets: string[]): ProtectedFacts<Sheet> {
    if (secrets.length === 0) return sheet;
    const hidden = this.takeOut(
      secrets.map((value) => ({ value })),
      sheet,
      rewriteFacts,
    );
    return { ...hidden.body, secrets: hidden.secrets };
  }

  /** Throws when this process lacks a secret that the run's own had. */
  reveal(spec: ProtectedSpec, configuration: Configuration): MachineSpec {
    return this.putBack(spec, rewriteSpec, configuration);
  }

  /** Throws as `reveal` does. */
  revealLifecycle(settings: ProtectedLifecycle, configuration: Configuration): LifecycleSettings {
    return this.putBack(settings, rewriteLifecycle, configuration);
  }

  /** Throws as `reveal` does. */
  revealMaster(master: ProtectedMaster, configuration: Configuration): MasterLogin {
    return this.putBack(master, rewriteMaster, configuration);
  }

  /** Throws as `reveal` does. */
  revealPlaybook(playbook: ProtectedPlaybook, configuration: Configuration): Playbook {
    return this.putBack(playbook, rewritePlaybook, configuration);
  }

  /** Throws as `reveal` does. */
  revealFacts<Sheet extends FactSheet>(sheet: ProtectedFacts<Sheet>, configuration: Configuration) {
    return this.putBack<Sheet>(
      { body: sheet, secrets: sheet.secrets ?? [] },
      rewriteFacts,
      configuration,
    );
  }

  /** A text that holds a secret among other words is sealed whole. */
  private takeOut<Body>(secrets: Secret[], open: Body, rewriter: Rewriter<Body>): Protected<Body> {
    if (secrets.length === 0) return { body: open, secrets: [] };
    const found = new Map(
      secrets.map((secret) => [secret.value, { secret, places: [] as Path[] }]),
    );
    const body = rewriter(open, (text, path) => {
      if (!holdsAny(text, secrets)) return text;
      const entry = found.get(text) ?? { secret: { value: text }, places: [] };
      entry.places.push(path);
      found.set(text, entry);
      return '';
    });
    const hidden = Array.from(found.values(), ({ secret, places }) => ({
      ...this.hide(secret),
      places,
    }));
    return { body, secrets: hidden };
  }

  private putBack<Body>(
    { body, secrets }: Protected<Body>,
    rewriter: Rewriter<Body>,
    configuration: Configuration,
  ): Body & { secrets: Secret[] } {
    if (secrets.length === 0) return { ...body, secrets: [] };
    const valuesByPlace = new Map<string, string>();
    const revealed = secrets.map((secret) => {
      const value =
        'sealed' in secret ? this.unseal(secret.sealed) : resolve(secret.reference, configuration);
      for (const place of secret.places) {
        valuesByPlace.set(
          JSON.stringify(place),
          this.isEmulated ? standInFor(value, place) : value,
        );
      }
      return { value, reference: 'reference' in secret ? secret.reference : undefined };
    });
    const open = rewriter(body, (text, path) => valuesByPlace.get(JSON.stringify(path)) ?? text);
    return { ...open, secrets: revealed };
  }

  private hide({ value, reference }: Secret): HiddenSecret {
    return reference ? { reference } : { sealed: this.seal(value) };
  }

  seal(value: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.keyForSealing(), nonce);
    const text = Buffer.concat([cipher.update(value, 'utf8'), cipher.final()]);
    return Buffer.concat([nonce, cipher.getAuthTag(), text]).toString('base64');
  }

  unseal(sealed: string): string {
    const bytes = Buffer.from(sealed, 'base64');
    try {
      const decipher = createDecipheriv(CIPHER, this.readKey(), bytes.subarray(0, NONCE_BYTES));
      decipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      const text = bytes.subarray(NONCE_BYTES + TAG_BYTES);
      return Buffer.concat([decipher.update(text), decipher.final()]).toString('utf8');
    } catch {
      this.key = undefined;
      throw new DriverError(
        'invalid',
        `The run holds a secret that the worker cannot unseal. Its ${this.keyFile} must be a ` +
          'copy of the seal.key of the process that started the run.',
      );
    }
  }

  private readKey(): Buffer {
    this.key ??= Buffer.from(readFileSync(this.keyFile, 'utf8').trim(), 'hex');
    if (this.key.length !== KEY_BYTES) throw new Error('It does not hold 64 hexadecimal digits.');
    return this.key;
  }

  private keyForSealing(): Buffer {
    try {
      if (!this.key && !existsSync(this.keyFile)) this.createKey();
      return this.readKey();
    } catch (error) {
      throw new BackendError(`Cannot use ${this.keyFile} (see --state-dir). ${messageOf(error)}`);
    }
  }

  /** A link appears whole and never replaces a file, so two processes end with the same key. */
  private createKey(): void {
    const draft = `${this.keyFile}.${randomUUID()}`;
    ensureFolder(dirname(this.keyFile), 0o700);
    try {
      writeFileSync(draft, `${randomBytes(KEY_BYTES).toString('hex')}\n`, { mode: 0o600 });
      giveToFolderOwner(draft);
      linkSync(draft, this.keyFile);
    } catch (error) {
      if (!existsSync(this.keyFile)) throw error;
    } finally {
      rmSync(draft, { force: true });
    }
  }
}

function resolve(reference: SecretReference, configuration: Configuration): string {
  const value = configuration.resolveSecret(reference);
  if (value !== undefined) return value;
  const source = 'sdb' in reference ? reference.sdb : `${reference.layer} "${reference.entry}"`;
  const place = [source, ...reference.path].join(', ');
  const problem = configuration.vaultProblems.get(source);
  const lack = `The worker's configuration has no value for ${place}`;
  throw new DriverError('invalid', problem ? `${lack}: ${problem}.` : `${lack}.`);
}
