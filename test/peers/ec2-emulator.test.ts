import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { ACTIONS } from '../../src/emulator/ec2/actions/index.ts';
import { INSTANCE_TYPES } from '../../src/emulator/ec2/model/catalogue.ts';
import { ACCOUNT, OTHER_ACCOUNT, roleIn } from '../../src/emulator/ec2/model/options.ts';
import { startEmulator } from '../../src/emulator/server.ts';
import { scratchDirectory } from '../support/scratch.ts';

/** Debian's botocore has a model from 2022, which lacks members that the driver uses. */
const MOTO = process.env.CLOUDCTL_TEST_MOTO;
const HOST_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5';

async function python(...args) {
  const env = { HOME: scratchDirectory(), AWS_EC2_METADATA_DISABLED: 'true' };
  const options = { env, cwd: import.meta.dirname };
  const { stdout } = await promisify(execFile)(join(MOTO, 'bin/python'), ['-B', ...args], options);
  return JSON.parse(stdout);
}

test.skipIf(!MOTO)("boto3 calls every action, and each reply fits botocore's model", async () => {
  const credentials = { AKIABOTO: { account: ACCOUNT, secret: 'a-secret' } };
  const emulator = await startEmulator({ options: { ec2: { credentials, hostKeys: [HOST_KEY] } } });
  onTestFinished(() => emulator.close());

  const seen = await python(
    'boto3_client.py',
    emulator.url,
    'AKIABOTO',
    'a-secret',
    roleIn(OTHER_ACCOUNT),
  );
  expect(seen).toEqual({
    faults: [],
    checked: Object.keys({ ...ACTIONS.ec2, ...ACTIONS.sts }).sort(),
    account: ACCOUNT,
    wrongSecret: 'SignatureDoesNotMatch',
    sizes: INSTANCE_TYPES.size,
    web: expect.stringMatching(/^i-[\da-f]{17}$/),
    repeat: seen.web,
    holder: seen.web,
    tags: { Name: 'web <1>', c: '' },
    console: expect.stringContaining(`-----BEGIN SSH HOST KEY KEYS-----\r\n${HOST_KEY}`),
    release: 'InvalidIPAddress.InUse',
  });
  expect(emulator.models.ec2.snapshot()).toMatchObject({
    instances: [],
    terminated: [{ account: OTHER_ACCOUNT }, { account: OTHER_ACCOUNT }],
    addresses: [],
    interfaces: [],
  });
});

test.skipIf(!MOTO)('the check finds an unknown member, a wrong type and a wrong word', async () => {
  const volume = '<colour>red</colour><size>big</size><status>fine</status><volumeId>v</volumeId>';
  const reply = `<CreateVolumeResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><requestId/>${volume}</CreateVolumeResponse>`;
  const script = `
import json, sys, botocore.session, botocore_model
operation = botocore.session.get_session().get_service_model("ec2").operation_model("CreateVolume")
print(json.dumps(botocore_model.faults_in_reply(sys.argv[1], operation)))`;
  expect(await python('-c', script, reply)).toEqual([
    'CreateVolume.colour is not in the model',
    "CreateVolume.size is not a valid Integer: 'big'",
    "CreateVolume.status is not a valid VolumeState: 'fine'",
  ]);
});
