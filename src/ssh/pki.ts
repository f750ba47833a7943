/**
 * The rules by which a master's keys change. Beside each key that cloudctl accepts or adopts, it notes
 * which machine owns it, so that a run on any store can tell even once that machine is lost.
 */
import { isMinionId } from '../config/model/minion.ts';
import { DeployError } from './error.ts';
import { shortFingerprint } from './minion-keys.ts';

/** Each of these folders of `pki_dir` holds files that are named by minion id. */
export const FOLDERS = {
  accepted: 'minions',
  pending: 'minions_pre',
  rejected: 'minions_rejected',
  owners: 'cloudctl-owners',
} as const;

export type KeyFolder = (typeof FOLDERS)[keyof typeof FOLDERS];
export type KeyFiles = Partial<Record<KeyFolder, string>>;

/** A master's `pki_dir`, on this host or another. Its methods are given only ids that have been checked. */
export interface Pki {
  /** Messages call it by this. */
  readonly place: string;
  read(id: string): Promise<KeyFiles>;
  /** Rejects rather than replace another accepted key, even in a race. */
  add(id: string, publicKey: string): Promise<void>;
  note(id: string, text: string): Promise<void>;
  remove(id: string, folders: KeyFolder[]): Promise<void>;
}

/** What a master holds under one id. The keys are PEM text. */
export interface KeyEntry {
  accepted?: string;
  /** The machine that is noted as the owner of the accepted key. */
  owner?: string;
  pending?: string;
  isRejected: boolean;
}

/** Without a `fingerprint`, this stands for whichever key is accepted under the id. */
interface OwnKey {
  id: string;
  owner?: string;
  fingerprint?: string;
}

export function checkMinionId(id: string): void {
  if (!isMinionId(id)) {
    throw new DeployError(`The minion id ${JSON.stringify(id)} cannot name a key file.`);
  }
}

export async function lookUpKey(pki: Pki, id: string): Promise<KeyEntry> {
  checkMinionId(id);
  const files = await pki.read(id);
  const accepted = files[FOLDERS.accepted];
  // A note lapses when somebody accepts another key. One of release 0.1.0 has no fingerprint.
  const [owner, noted] = files[FOLDERS.owners]?.split('\n') ?? [];
  return {
    accepted,
    owner: owner && matches(accepted, noted || undefined) ? owner : undefined,
    pending: files[FOLDERS.pending],
    isRejected: files[FOLDERS.rejected] !== undefined,
  };
}

/** Salt turns a minion away for as long as its id is rejected, whichever key is accepted. */
export const describeRejected = (place: string, id: string): string =>
  `minions_rejected in ${place} holds the id ${id}, so the master would turn its minion away. ` +
  `Remove it with "salt-key -d ${id}", or give this machine another minion id.`;

export const describeTaken = (place: string, id: string): string =>
  `${place} already accepts another key for ${id}. If that minion is gone, remove its key ` +
  `with "salt-key -d ${id}". Otherwise give this machine another minion id.`;

/** Replaces no key but an earlier one of the same owner, and clears a pending one. It is safe to repeat. */
export async function acceptKey(
  pki: Pki,
  { id, owner, publicKey }: Omit<OwnKey, 'fingerprint'> & { publicKey: string },
): Promise<void> {
  const entry = await lookUpKey(pki, id);
  if (entry.isRejected) throw new DeployError(describeRejected(pki.place, id));
  const isAccepted = matches(entry.accepted, shortFingerprint(publicKey));
  if (entry.accepted !== undefined && !isAccepted) {
    if (!entry.owner || !isOwnedBy(entry, owner)) {
      throw new DeployError(describeTaken(pki.place, id));
    }
    await pki.remove(id, [FOLDERS.accepted]);
  }
  // The note comes first, so that no kill can leave the key without one.
  if (owner) await pki.note(id, noteOf(owner, publicKey));
  if (!isAccepted) await pki.add(id, publicKey);
  if (entry.pending !== undefined) await pki.remove(id, [FOLDERS.pending]);
}

/** Notes the owner of the accepted key, and resolves to that key, unless it is another's. */
export async function claimKey(pki: Pki, { id, owner, fingerprint }: OwnKey) {
  const entry = await lookUpKey(pki, id);
  const { accepted } = entry;
  if (!accepted || !matches(accepted, fingerprint) || !isOwnedBy(entry, owner)) return undefined;
  if (owner) await pki.note(id, noteOf(owner, accepted));
  return accepted;
}

/** Notes another owner for the accepted key, if that is this owner's. */
export async function passKey(pki: Pki, key: OwnKey, newOwner: string): Promise<void> {
  const accepted = await claimKey(pki, key);
  if (accepted) await pki.note(key.id, noteOf(newOwner, accepted));
}

/** Removes that very key, accepted or pending. If it stays as another machine's, this resolves to that. */
export async function removeKey(pki: Pki, { id, owner, fingerprint }: OwnKey) {
  const entry = await lookUpKey(pki, id);
  const isAccepted = matches(entry.accepted, fingerprint);
  if (isAccepted && !isOwnedBy(entry, owner)) return entry.owner;

  const own = entry.accepted && isAccepted ? shortFingerprint(entry.accepted) : fingerprint;
  const folders: KeyFolder[] = [];
  if (own && matches(entry.pending, own)) folders.push(FOLDERS.pending);
  if (isAccepted) folders.push(FOLDERS.accepted, FOLDERS.owners);
  if (folders.length > 0) await pki.remove(id, folders);
  return undefined;
}

const matches = (key: string | undefined, fingerprint: string | undefined): boolean =>
  key !== undefined && (fingerprint === undefined || shortFingerprint(key) === fingerprint);

/** A name may go on with the machine's id, which the notes of release 0.1.0 lack. */
const isOwnedBy = ({ owner: noted }: KeyEntry, owner = ''): boolean =>
  noted === undefined || `${owner} `.startsWith(`${noted} `);

const noteOf = (owner: string, publicKey: string): string =>
  `${owner}\n${shortFingerprint(publicKey)}\n`;
