import { generateKeyPairSync } from 'node:crypto';
import { addKeyPair } from '../model/defaults.ts';
import { Ec2Error, missing } from '../model/errors.ts';
import type { KeyPair } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, some, text } from './action.ts';
import { needsOfTags, TAGGED, tagSetOf, tagsFor } from './tags.ts';

const NEW_PAIR = some(TAGGED).extend({ KeyName: text });

const pairNamed = (region: Region, name: string | undefined) =>
  region.keyPairs.all().find((one) => one.name === name);

function add(
  region: Region,
  request: { KeyName: string } & Parameters<typeof tagsFor>[0],
  more: Partial<KeyPair>,
) {
  const { KeyName: name } = request;
  if (pairNamed(region, name))
    throw new Ec2Error('InvalidKeyPair.Duplicate', 'The keypair already exists');
  const { keyPairs: tags } = tagsFor(request, 'keyPairs');
  const made = addKeyPair(region, name, region.newId('keyPairs'));
  const { id, fingerprint } = region.keyPairs.put({
    ...made,
    ...more,
    tags,
    createdAt: region.now,
  });
  return { keyName: name, keyPairId: id, keyFingerprint: fingerprint, tagSet: tagSetOf(tags) };
}

export const KEY_PAIR_ACTIONS = {
  /** EC2 makes an RSA key unless it is told otherwise. One of this type is much quicker to make. */
  CreateKeyPair: action(
    NEW_PAIR,
    (region, request) => ({
      ...add(region, request, { type: 'ed25519' }),
      keyMaterial: generateKeyPairSync('ed25519').privateKey.export({
        type: 'pkcs8',
        format: 'pem',
      }),
    }),
    needsOfTags,
  ),

  ImportKeyPair: action(
    NEW_PAIR.extend({ PublicKeyMaterial: text }),
    (region, request) => {
      const publicKey = Buffer.from(request.PublicKeyMaterial, 'base64').toString();
      if (!/^(ssh-(rsa|ed25519) |---- BEGIN SSH2 )/.test(publicKey)) {
        throw new Ec2Error('InvalidKey.Format', 'Key is not in valid OpenSSH public key format');
      }
      return add(region, request, {
        publicKey,
        type: publicKey.includes('ed25519') ? 'ed25519' : 'rsa',
      });
    },
    needsOfTags,
  ),

  /** EC2 answers with success for a pair that does not exist. */
  DeleteKeyPair: action(
    some({ KeyName: text, KeyPairId: text }),
    (region, { KeyName, KeyPairId }) => {
      if ((KeyName ?? KeyPairId) === undefined) throw missing('KeyName');
      const pair = region.keyPairs.get(KeyPairId) ?? pairNamed(region, KeyName);
      if (pair) region.keyPairs.delete(pair.id);
      return { return: true, keyPairId: pair?.id };
    },
  ),
};
