/** The passes of a plan that concern minion keys. They come out alike on every store. */
import { gathered, type Remark } from '../../base/wording.ts';
import { keepsOwnMaster } from '../../config/maps/master.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { isFailure } from '../../drivers/contract/errors.ts';
import { isNamedAfter } from '../../plan/create.ts';
import { whyForeign } from '../../plan/drift.ts';
import { incarnationOf } from '../../plan/identity.ts';
import {
  mayHaveUnmarkedKey,
  minionMarkOf,
  type AcceptedKey,
  type MasterLogin,
} from '../../plan/minion-keys.ts';
import { machineKey, type Action, type Plan, type Target } from '../../plan/plan.ts';
import { shortFingerprint } from '../../ssh/minion-keys.ts';
import { keysByOwner, peekAtKey } from '../../ssh/pki-dir.ts';
import type { Store } from '../../store/backend.ts';
import { machineRecords, type MinionKey } from '../../store/records/ledger.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { fingerprintIn, isHostOf } from '../deploy/key-owners.ts';
import { findLostKey } from './lost-keys.ts';
import { MinionFiles, type MapAtHand } from './minion-files.ts';

const NO_PKI_DIR =
  'No pki_dir is set, so its minion key stays on its master. Remove it there with "salt-key -d", ' +
  'or set "pki_dir" in the main cloud file.';
const NOT_ITS_OWN =
  'pki_dir accepts a key under its name. That stays, because cloudctl installed no minion on the ' +
  'machine. If the key is its own, remove it with "salt-key -d".';
const NOT_FOUND =
  'No minion key was found for it. If it has one under another id or on another master, that stays. ' +
  'Remove it there with "salt-key -d".';
const NOT_ON_RECORD =
  'pki_dir accepts a key under its name. That stays, because this store cannot tell whose it is. ' +
  'If that minion is gone, remove it with "salt-key -d".';
const NOT_RECORDED = 'It is marked already, but not with its minion key.';

/** `lack` is a sentence on why a key stays on its master. */
type Finding = { key?: AcceptedKey; lack?: string };

type WithMachine = Extract<Action, { kind: 'destroy' | 'create' }> | (Action & { kind: 'replace' });

export class KeyPlanner {
  private readonly store: Store;
  private readonly clouds: Clouds;
  private readonly files: MinionFiles;
  private owned?: ReturnType<typeof keysByOwner>;

  constructor(store: Store, clouds: Clouds, map: MapAtHand) {
    this.store = store;
    this.clouds = clouds;
    this.files = new MinionFiles(clouds, map);
  }

  /** Gives each action the key that leaves the master with its machine, or has outlived that. */
  async addOldKeys(plan: Plan): Promise<Plan> {
    if (this.clouds.isEmulated) return plan;
    const ending = plan.actions.filter(
      (one): one is WithMachine =>
        one.kind === 'destroy' || one.kind === 'replace' || (one.kind === 'create' && !one.found),
    );
    const keys = ending.map(({ target }) => machineKey(target));
    const records = await machineRecords.getMany(this.store, keys);

    const oldKeys = new Map<Action, AcceptedKey>();
    const remarks: Remark[] = [];
    for (const [index, action] of ending.entries()) {
      const { minionKey, replacing } = records[index] ?? {};
      // A machine that is set aside may yet come back, with its key.
      if (action.kind === 'create' && replacing?.wayBack) continue;
      const mayBeTwin = action.onlyAt !== undefined && plan.action === 'destroy';
      const { key, lack } = action.found
        ? await this.keyOf(action, action.found, { recorded: minionKey, mayBeTwin })
        : { key: await this.keyOfMissing(action, minionKey) };
      if (key) oldKeys.set(action, key);
      if (lack) remarks.push([action.target.name, lack]);
    }
    for (const name of await this.absentWithKeys(plan)) remarks.push([name, NOT_ON_RECORD]);
    return {
      ...plan,
      actions: plan.actions.map((one) =>
        oldKeys.has(one) ? { ...one, oldKey: oldKeys.get(one) } : one,
      ),
      warnings: [...plan.warnings, ...gathered(remarks)],
    };
  }

  /** Gives a step to each machine that has a key on its master, but is not marked with it. */
  async addFoundKeys(plan: Plan): Promise<Plan> {
    if (this.clouds.isEmulated || plan.action === 'destroy') return plan;
    const actions: Action[] = [];
    for (const action of plan.actions) {
      actions.push(await (plan.action === 'adopt' ? this.adopt(action) : this.catchUp(action)));
    }
    return { ...plan, actions };
  }

  private async adopt(action: Action): Promise<Action> {
    if (action.kind !== 'adopt' && action.kind !== 'keep') return action;
    const { target, found } = action;
    if (minionMarkOf(found) || found.pendingDeploy) return action;
    const spec = this.files.specOf(target, found);
    const foundKey = await this.keyInFiles(target, found, spec);
    if (!foundKey || !(foundKey.master || (await this.mayBeFree(foundKey, target)))) return action;
    const notes = [`It is marked with its minion key ${foundKey.id}, if the master has that.`];
    const reason = action.kind === 'keep' ? NOT_RECORDED : action.reason;
    return { ...action, kind: 'adopt', drift: [], reason, notes, foundKey };
  }

  /** Any run of its map marks a machine that 0.1.0 made or adopted, before it can be lost. */
  private async catchUp(action: Action): Promise<Action> {
    if (action.kind !== 'keep' && !(action.kind === 'create' && action.settlesTo)) return action;
    const { target, spec, found } = action;
    const { pkiDir, minionId } = spec.deployment?.install ?? {};
    if (!found || !pkiDir || !minionId || !mayHaveUnmarkedKey(found)) return action;
    if (spec.isPosted || whyForeign(found, spec)) return action;

    const { minionKey, keySought } =
      (await machineRecords.get(this.store, machineKey(target))) ?? {};
    // Whatever kept it from being marked would give every later run, and every pass, work to do.
    if (keySought === incarnationOf(found)) return action;
    const isRecorded = minionKey?.machine === incarnationOf(found) && !minionKey.master;
    if (!isRecorded && !isNamedAfter(minionId, target.name)) return action;
    const foundKey = (isRecorded && this.plain(minionKey)) || { pkiDir, id: minionId };
    const entry = await peekAtKey(foundKey.pkiDir, foundKey.id);
    if (!entry?.accepted || entry.owner) return action;
    return { ...action, kind: 'create', settlesTo: action.settlesTo ?? 'keep', foundKey };
  }

  /** The mark comes first, since it is all that another store would go by. */
  private async keyOf(
    action: WithMachine,
    found: Machine,
    { recorded, mayBeTwin }: { recorded?: MinionKey; mayBeTwin: boolean },
  ): Promise<Finding> {
    const { target } = action;
    const own = recorded?.machine === incarnationOf(found) ? recorded : undefined;
    const mark = minionMarkOf(found);
    if (mark) {
      const { id, fingerprint, master: name } = mark;
      if (name === target.name) return {};
      const master = name ? await this.loginTo(name, action, { found, own }) : undefined;
      const pkiDir = name ? master?.pkiDir : this.clouds.pkiDir;
      if (pkiDir) return { key: { id, fingerprint, pkiDir, master } };
      if (name) return { lack: noLoginTo(name) };
      return own && !own.master ? { key: this.plain(own) } : { lack: NO_PKI_DIR };
    }
    const key = own && this.plain(own);
    if (key) return { key };
    if (mayBeTwin) return {};
    const left = await this.keyLeftBy(action, recorded);
    return left ? { key: left } : this.guess(action, found);
  }

  private async loginTo(
    name: string,
    { target }: Action,
    { found, own }: { found: Machine; own?: MinionKey },
  ): Promise<MasterLogin | undefined> {
    const known = [this.files.masterOfMap(target, found), own && this.plain(own)?.master];
    return known.find((one) => one?.target.name === name) ?? this.files.masterNamed(name, target);
  }

  private async keyOfMissing(action: WithMachine, recorded: MinionKey | undefined) {
    const key = await this.keyLeftBy(action, recorded);
    return key ?? (action.kind === 'create' ? findLostKey(this.store, action.spec) : undefined);
  }

  /** Names what a destroy has not found but has a key, such as a host that another store has recorded. */
  private async absentWithKeys({ actions }: Plan): Promise<Set<string>> {
    const { pkiDir } = this.clouds;
    const names = new Set<string>();
    if (!pkiDir) return names;
    const present = new Set(
      actions.flatMap((one) => (one.kind === 'absent' ? [] : one.target.name)),
    );
    for (const { target, onlyAt } of actions) {
      const { name } = target;
      if (onlyAt || present.has(name)) continue;
      const id = this.files.specOf(target, { name })?.deployment?.install?.minionId ?? name;
      const owners = [...(await (this.owned ??= keysByOwner(pkiDir))).keys()];
      const isNoted = owners.some((owner) => isHostOf(owner, target));
      if (isNoted || (await this.isAcceptedForNobody({ pkiDir, id }))) names.add(name);
    }
    return names;
  }

  /** Finds the key that the master still accepts for an earlier machine of the name. */
  private async keyLeftBy({ kind, target, found }: WithMachine, recorded: MinionKey | undefined) {
    if (recorded && kind === 'destroy' && !found) return this.plain(recorded);
    const { pkiDir } = this.clouds;
    if (!pkiDir) return undefined;
    const noted = (await (this.owned ??= keysByOwner(pkiDir))).get(machineKey(target));
    if (noted) return { ...noted, pkiDir };
    const key = recorded && !recorded.master && this.plain(recorded);
    if (!key) return undefined;
    const { accepted } = (await peekAtKey(key.pkiDir, key.id)) ?? {};
    const isThere = accepted && [undefined, shortFingerprint(accepted)].includes(key.fingerprint);
    return isThere ? key : undefined;
  }

  /** Only the files and the name can tell the key of a machine that is not marked with one. */
  private async guess(action: WithMachine, found: Machine): Promise<Finding> {
    const { target } = action;
    const { pkiDir } = this.clouds;
    if (found.pendingDeploy || found.unfinished) return {};
    // Somebody who uses no Salt is spared a reading of every map.
    const ofProfile = this.files.profileOf(target, found);
    if (!pkiDir && ofProfile && !hasMinion(ofProfile)) return {};

    const spec = this.files.specOf(target, found);
    const key = await this.keyInFiles(target, found, spec);
    const isBare = !mayHaveUnmarkedKey(found) || (found.managed && spec && !hasMinion(spec));
    if (isBare) {
      const isThere = key && !key.master && (await this.isAcceptedForNobody(key));
      return isThere ? { lack: NOT_ITS_OWN } : {};
    }
    if (!key) {
      // With no pki_dir and no minion in its map, nothing suggests that it has ever seen Salt.
      const isWithoutSalt =
        !spec && this.files.entriesOfMap(target, found)?.some(hasMinion) === false;
      return isWithoutSalt ? {} : { lack: whyNoKey(found, spec) };
    }
    // The files of a replacement are those of the new machine, whose id may be another minion's.
    if (action.kind === 'replace' && !isNamedAfter(key.id, target.name)) return { lack: NOT_FOUND };
    const entry = key.master ? undefined : await peekAtKey(key.pkiDir, key.id);
    return entry && !entry.accepted ? { lack: NOT_FOUND } : { key };
  }

  private async keyInFiles(
    target: Target,
    found: Machine,
    spec: MachineSpec | undefined,
  ): Promise<AcceptedKey | undefined> {
    const { name } = target;
    const install = spec?.deployment?.install;
    const id = install?.minionId ?? name;
    const master = this.files.masterOfMap(target, found);
    if (master && !(spec && keepsOwnMaster(spec))) {
      return master.target.name === name ? undefined : { id, pkiDir: master.pkiDir, master };
    }
    const { pkiDir } = this.clouds;
    if (!pkiDir) return undefined;
    // The files may have gained a domain since the machine was deployed.
    const isUnderName =
      !(await peekAtKey(pkiDir, id))?.accepted &&
      isNamedAfter(id, name) &&
      (await this.isAcceptedForNobody({ pkiDir, id: name }));
    return { id: isUnderName ? name : id, pkiDir };
  }

  private async isAcceptedForNobody({ pkiDir, id }: AcceptedKey): Promise<boolean> {
    const entry = await peekAtKey(pkiDir, id);
    return entry?.accepted !== undefined && entry.owner === undefined;
  }

  /** A directory that this host cannot read may be a worker's. */
  private async mayBeFree({ pkiDir, id }: AcceptedKey, target: Target): Promise<boolean> {
    const entry = await peekAtKey(pkiDir, id);
    if (!entry) return true;
    return entry.accepted !== undefined && [undefined, machineKey(target)].includes(entry.owner);
  }

  /** A login whose secret this process lacks is as good as none. */
  private plain(recorded: MinionKey): AcceptedKey | undefined {
    const { id, pkiDir, master } = recorded;
    const { sealer, configuration } = this.clouds;
    const key = { id, pkiDir, fingerprint: fingerprintIn(recorded) };
    try {
      return master ? { ...key, master: sealer.revealMaster(master, configuration) } : key;
    } catch (error) {
      if (isFailure(error, 'invalid')) return undefined;
      throw error;
    }
  }
}

const hasMinion = (spec: MachineSpec | undefined): boolean =>
  spec?.deployment?.install?.makeMinion === true;

/** A master's own key goes with it, and a stranger's machine may never have seen Salt. */
function whyNoKey({ managed }: Machine, spec: MachineSpec | undefined): string | undefined {
  if (spec?.deployment?.install?.master) return undefined;
  if (hasMinion(spec)) return NO_PKI_DIR;
  return managed ? NOT_FOUND : undefined;
}

const noLoginTo = (master: string): string =>
  `The files give no login to its master ${JSON.stringify(master)}, so its minion key stays there. ` +
  'Give the command the map, or remove the key there with "salt-key -d".';
