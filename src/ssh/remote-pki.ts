/** The accepted keys of a master on another machine, changed over SSH. */
import { deployMachine } from './deploy.ts';
import { DeployError } from './error.ts';
import { checkMinionId } from './pki.ts';
import type { LoginRequest } from './request.ts';
import { quote } from './shell.ts';

const PUBLIC_KEY = /^-----BEGIN [A-Z ]*PUBLIC KEY-----$.*?^-----END [A-Z ]*PUBLIC KEY-----$/ms;

export interface Seed {
  /** The master's name. */
  master: string;
  login: LoginRequest;
  pkiDir: string;
  id: string;
  /** The owner is written beside the key, so that only the same machine may ever replace it. */
  owner: string;
}

/** Accepts a minion's key, never over another machine's. Resolves to the master's public key. */
export async function seedKey(seed: Seed, publicKey: string): Promise<string> {
  const refusal = `The master already accepts another key for ${seed.id}. Remove it with salt-key -d.`;
  const output = await onMaster(seed, [
    'cat master.pub',
    'if [ -e "minions/$id" ] && ! is_ours; then',
    `  echo ${quote(refusal)}; exit 1`,
    'fi',
    'mkdir -p minions cloudctl-owners',
    'printf %s "$owner" > "cloudctl-owners/$id"',
    `printf %s ${quote(publicKey)} > "cloudctl-owners/.$id"`,
    'chmod 644 "cloudctl-owners/.$id"',
    'mv -f "cloudctl-owners/.$id" "minions/$id"',
  ]);
  const masterKey = PUBLIC_KEY.exec(output.replaceAll('\r', ''))?.[0];
  if (masterKey) return masterKey;
  throw new DeployError(`${seed.pkiDir}/master.pub on ${seed.master} is not a public key.`);
}

export async function unseedKey(seed: Seed): Promise<void> {
  await onMaster(seed, ['if is_ours; then rm -f "minions/$id" "cloudctl-owners/$id"; fi']);
}

async function onMaster({ master, login, pkiDir, id, owner }: Seed, lines: string[]) {
  checkMinionId(id);
  const script = [
    'set -e',
    `id=${quote(id)} owner=${quote(owner)}`,
    'is_ours() { [ "$(cat "cloudctl-owners/$id" 2>/dev/null)" = "$owner" ]; }',
    `cd ${quote(pkiDir)}`,
    ...lines,
  ];
  let output = '';
  try {
    await deployMachine({
      ...login,
      name: master,
      settings: { ...login.settings, inlineScript: [`sh -c ${quote(script.join('\n'))}`] },
      secrets: [],
      onOutput: (text) => (output += text),
    });
  } catch (error) {
    if (!(error instanceof DeployError)) throw error;
    const reason = error.output ? 'a command failed.' : error.message;
    throw new DeployError(`Cannot change the keys of master ${master}: ${reason}`, error.output);
  }
  return output;
}
