import type { Write } from '../../contract/driver.ts';
import { matching, parameter } from '../../kit/parameters.ts';
import { filtersOf } from '../api/filters.ts';
import { wireShape } from '../api/wire-shape.ts';
import {
  define,
  madeEarlier,
  named,
  requestTag,
  taggedAs,
  withRequest,
  written,
  type OnProvider,
} from './calls.ts';

const KEY_NAME = { keyname: matching('1 to 255 ASCII characters', /^[ -~]{1,255}$/) };

const PUBLIC_KEY = /^(ssh-(rsa|ed25519) AAAA\S+( .*)?|---- BEGIN SSH2 PUBLIC KEY ----[^]+)$/;

const PUBLIC_KEY_FILE = {
  ...parameter(
    'the text of an RSA or Ed25519 public key',
    (text) => PUBLIC_KEY.exec(text.trim())?.[0],
  ),
  isFile: true,
};

const earlierPair = (context: OnProvider, write: Write) =>
  madeEarlier(context, write, (Filters) => context.region.list('DescribeKeyPairs', { Filters }));

const pairNamed = ({ region }: OnProvider, name: string) =>
  named(region, `key pair ${name}`, async () => {
    const Filters = filtersOf({ 'key-name': name });
    return (await region.list('DescribeKeyPairs', { Filters }))[0];
  });

export const keyPairFunctions = {
  create_keypair: define({
    parameters: KEY_NAME,
    givesSecret: true,
    run: ({ keyname: KeyName }, context) =>
      written(context, async (write) => {
        const { region } = context;
        // EC2 gives the private half only once, so a pair whose reply was lost is of no use.
        const lost = await earlierPair(context, write);
        if (lost) await region.write('DeleteKeyPair', { KeyPairId: lost.KeyPairId }, write);
        const TagSpecifications = taggedAs('key-pair', requestTag(write));
        return wireShape(
          await region.write('CreateKeyPair', { KeyName, TagSpecifications }, write),
          {},
        );
      }),
  }),

  import_keypair: define({
    parameters: { ...KEY_NAME, file: PUBLIC_KEY_FILE },
    run: ({ keyname: KeyName, file: publicKey }, context) =>
      written(context, async (write) => {
        const TagSpecifications = taggedAs('key-pair', requestTag(write));
        const request = { KeyName, PublicKeyMaterial: Buffer.from(publicKey), TagSpecifications };
        const { KeyFingerprint, KeyPairId } =
          (await earlierPair(context, write)) ??
          (await context.region.write('ImportKeyPair', request, write));
        return wireShape({ KeyName, KeyFingerprint, KeyPairId }, {});
      }),
  }),

  show_keypair: define({
    parameters: KEY_NAME,
    readsOnly: true,
    run: async ({ keyname }, context) =>
      withRequest([wireShape(await pairNamed(context, keyname), {})], 'DescribeKeyPairs'),
  }),

  delete_keypair: define({
    parameters: KEY_NAME,
    async run({ keyname }, context) {
      const { KeyPairId } = await pairNamed(context, keyname);
      await context.write(async (write) => {
        await context.region.write('DeleteKeyPair', { KeyPairId }, write);
      });
      return true;
    },
  }),
};
