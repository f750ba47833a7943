/** Makes a minion known to its master, on this host or on a machine of the map. */
import type { InstallSettings } from '../../config/model/deploy.ts';
import type { MinionMark } from '../../config/model/minion.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import { fingerprint } from '../../ssh/minion-keys.ts';
import { acceptKey } from '../../ssh/pki.ts';
import type { StoredKey } from '../../store/records/ledger.ts';
import { claimMinionKey, removePredecessorKey, type KeyContext } from './accepted-keys.ts';
import { ownerName } from './key-owners.ts';
import type { KeyService } from './key-service.ts';
import { requireMaster } from './new-master.ts';
import { addressOf } from './reach.ts';

export class Introduction {
  private readonly context: KeyContext & { spec: MachineSpec };
  private readonly keyService: KeyService;
  private readonly install: InstallSettings;
  /** The id of the incarnation. */
  private readonly machine: string;

  constructor(
    context: KeyContext & { spec: MachineSpec },
    keyService: KeyService,
    { install, machine }: { install: InstallSettings; machine: string },
  ) {
    this.context = context;
    this.keyService = keyService;
    this.install = install;
    this.machine = machine;
  }

  /** The name of the machine that is the minion's master, if a map has made that. */
  get masterName(): string | undefined {
    const { master, masterMachine, pkiDir } = this.install;
    return master && !pkiDir && !masterMachine
      ? this.context.spec.name
      : masterMachine?.target.name;
  }

  /** Tells whether an earlier deploy's minion is still the one that the files ask for, and still accepted. */
  async holds({ id, fingerprint: marked, master }: MinionMark): Promise<boolean> {
    if (id !== this.install.minionId || master !== this.masterName) return false;
    const key = this.keyAt(id);
    if (!key) return true;
    const claimed = { ...key, fingerprint: marked };
    return (await claimMinionKey(this.context, this.keyService, claimed)) !== undefined;
  }

  /**
   * Has the master accept the key in place of the machine's earlier ones. Resolves to what that adds to
   * the minion's configuration.
   */
  async accept(publicKey: string, earlier: MinionMark | undefined) {
    const { context, keyService, machine } = this;
    const { lock, order, clouds } = context;
    const { minionId: id, masterMachine, minion, hashType } = this.install;
    const marked = earlier && this.keyAt(earlier.id);
    await removePredecessorKey(
      context,
      keyService,
      marked && { ...marked, fingerprint: earlier.fingerprint },
    );
    const key = this.keyAt(id);
    if (!key) return {};

    const master =
      masterMachine && (await requireMaster(lock.backend.store, clouds, masterMachine));
    lock.record.minionKey = { ...key, publicKey };
    await lock.save();
    const own = { id, publicKey, owner: ownerName(clouds, lock.target, machine) };
    if (!master) {
      await keyService.ask(order.id, { action: 'accept', pkiDir: key.pkiDir, ...own });
      return {};
    }
    await acceptKey(master.pki, own);
    const { setsAddress, access } = masterMachine;
    return {
      master: setsAddress ? addressOf(master.machine, access.saltInterface) : minion.master,
      master_finger: minion.master_finger ?? fingerprint(master.pki.publicKey(), hashType),
    };
  }

  /** Says where a key of that id belongs. There is no such place if cloudctl does not accept it. */
  private keyAt(id: string): (StoredKey & { machine: string }) | undefined {
    const { machine, install, context } = this;
    const { pkiDir, masterMachine } = install;
    if (!masterMachine) return pkiDir ? { machine, pkiDir, id } : undefined;
    const master = context.clouds.sealer.protectMaster({
      ...masterMachine,
      secrets: context.spec.secrets,
    });
    return { machine, pkiDir: masterMachine.pkiDir, id, master };
  }
}
