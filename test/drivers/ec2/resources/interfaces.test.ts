import { describe, expect, it } from 'vitest';
import { planView } from '../../../../src/app/api/plan.ts';
import { LAGGING, withDb } from '../drifting.ts';
import { sleep } from '../support.ts';

const NEWER = { image: 'debian-13-*', metadata_options: { imdsv2: 'required' } };
const REPLACE = { replace: true };
const KEPT = { DeviceIndex: 0, subnetname: 'main-a', delete_interface_on_terminate: false };

const inWords = (parts) => parts.map(({ kind, name, note }) => `${kind} ${name} (${note})`);

async function planOfDestroy({ engine }, flags) {
  return planView(await engine.planner().destroy({ names: ['db'] }, flags)).actions[0];
}

/** salt-cloud makes the interface first, tags no Elastic IP, and attaches a volume afterwards. */
async function launchAsSalt({ seed, act, cloud }, { DeleteOnTermination }) {
  const made = seed({ interfaces: [{ subnet: 'main-a' }], addresses: [{}], volumes: [{}] });
  const [[nic], [address], [volume]] = [made.interfaces, made.addresses, made.volumes];
  act('AssociateAddress', { AllocationId: address, NetworkInterfaceId: nic });
  const NetworkInterface = [{ DeviceIndex: 0, NetworkInterfaceId: nic }];
  const launch = { KeyName: 'deploy', NetworkInterface };
  const [InstanceId] = seed({ instances: [{ name: 'db', launch }] }).instances;
  const [{ attachment, privateIps }] = cloud.snapshot().interfaces;
  const Attachment = { AttachmentId: attachment.id, DeleteOnTermination };
  act('ModifyNetworkInterfaceAttribute', { NetworkInterfaceId: nic, Attachment });
  act('AttachVolume', { VolumeId: volume, InstanceId, Device: '/dev/sdf' });
  await sleep(5000);
  const [{ ip: publicIp }] = cloud.snapshot().addresses;
  return { nic, address, volume, publicIp, privateIp: privateIps[0].ip };
}

async function adopt(site, keys) {
  expect(await site.remediesOf(keys)).toEqual({});
  await site.command((engine) => engine.planner().adopt(site.read()));
}

describe("an interface of salt-cloud's machine", () => {
  it('goes to each later machine with its addresses, if the files keep it', () =>
    withDb(
      null,
      async (site) => {
        const { nic, volume, publicIp, privateIp } = await launchAsSalt(site, {
          DeleteOnTermination: false,
        });
        const keys = {
          volumes: [{ device: '/dev/sdf', size: 1 }],
          network_interfaces: [{ ...KEPT, allocate_new_eip: true }],
        };
        const whole = {
          interfaceIds: [nic],
          publicIp,
          privateIp,
          volumeIds: [expect.anything(), volume],
        };
        await adopt(site, keys);
        await site.destroy(['db']);
        expect((await site.run(keys)).failure).toBeUndefined();
        expect(site.instance('db')).toMatchObject(whole);

        const { action, failure } = await site.run({ ...keys, ...NEWER }, REPLACE);
        expect(failure).toBeUndefined();
        expect(inWords(action.keeps)).toEqual([
          `volume ${volume} (/dev/sdf)`,
          `interface ${nic} (eth0, ${privateIp})`,
          `address db-eth0 (${publicIp})`,
        ]);
        expect(site.instance('db')).toMatchObject(whole);
      },
      LAGGING,
    ));

  it('is listed as lost until adoption spares it, and lets go of an address that is to be released', () =>
    withDb(
      null,
      async (site) => {
        const { nic, address } = await launchAsSalt(site, { DeleteOnTermination: true });
        expect(inWords((await planOfDestroy(site)).loses)).toContain(`interface ${nic} (eth0)`);

        const network_interfaces = [
          { DeviceIndex: 0, NetworkInterfaceId: nic, associate_eip: address },
        ];
        await adopt(site, { delete_address: true, network_interfaces });
        const { loses } = await planOfDestroy(site);
        expect(loses.map(({ name }) => name)).toEqual([
          'db',
          expect.stringMatching(/^vol-/),
          address,
        ]);
        expect((await site.destroy(['db'])).status).toBe('succeeded');
        expect(site.cloud.snapshot()).toMatchObject({ addresses: [], interfaces: [{ id: nic }] });
      },
      LAGGING,
    ));
});

it('launches with a named interface that has its Elastic IP already, and leaves that on it', () =>
  withDb(
    null,
    async ({ seed, act, run, instance, cloud }) => {
      const { interfaces, addresses } = seed({
        interfaces: [{ subnet: 'main-a' }],
        addresses: [{}],
      });
      const named = { DeviceIndex: 0, NetworkInterfaceId: interfaces[0] };
      act('AssociateAddress', { AllocationId: addresses[0], NetworkInterfaceId: interfaces[0] });
      const [{ ip }] = cloud.snapshot().addresses;
      const made = await run({ network_interfaces: [{ ...named, associate_eip: addresses[0] }] });
      expect(made.failure).toBeUndefined();

      const { action, status } = await run({ ...NEWER, network_interfaces: [named] }, REPLACE);
      expect(inWords(action.keeps)).toContain(`address ${addresses[0]} (${ip})`);
      expect([status, instance('db').publicIp]).toEqual(['created', ip]);
    },
    LAGGING,
  ));

it('gives a kept interface the groups and the address that the files now ask for, and lists it as an orphan', () =>
  withDb(
    { external_ip: 'front', network_interfaces: [{ ...KEPT, securitygroupname: 'web' }] },
    async ({ run, instance, destroy, remediesOf, orphans, deleteOrphan, cloud }) => {
      const { interfaceIds } = instance('db');
      const network_interfaces = [{ ...KEPT, securitygroupname: 'default' }];
      const keys = { ...NEWER, external_ip: 'None', network_interfaces };
      expect((await run(keys, REPLACE)).failure).toBeUndefined();
      expect(instance('db')).toMatchObject({ interfaceIds, publicIp: undefined });
      await sleep(20_000);
      expect(await remediesOf(keys)).toEqual({});
      const names = async () => (await orphans()).map(({ resource }) => resource.name);
      expect(await names()).toEqual(['front']);

      await destroy(['db']);
      await sleep(20_000);
      expect(await names()).toEqual(['front', ...interfaceIds]);
      expect(await deleteOrphan((await orphans())[1])).toBeUndefined();
      expect(cloud.snapshot().interfaces).toEqual([]);
    },
    LAGGING,
  ));
