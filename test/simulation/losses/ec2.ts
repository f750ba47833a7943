/** Stories keep a machine's keys in the words that the checker reads, and `spell` gives EC2's. */
import { createEc2Cloud } from '../../../src/emulator/ec2/cloud.ts';
import { drawUnconfirmed } from '../../../src/emulator/ec2/model/unconfirmed.ts';
import { Ec2Error } from '../../../src/emulator/ec2/model/errors.ts';
import { addressOf, imageOf, isUnfinished, isWayBack } from '../ec2/fleet.ts';
import { ec2 } from '../ec2/platform.ts';
import { drawLag, IMAGES, REGION, ZONES } from '../ec2/scenario.ts';
import { findLosses } from './checker.ts';
import { changing, dropping, takeOne } from './edits.ts';
import { openStage } from './play.ts';
import { drawStory } from './story.ts';

const [HOME, ELSEWHERE] = ZONES;
const SIZES = ['t3.small', 't3.medium'];
const DEVICES = ['sdf', 'sdg', 'sdh', 'sdi'];
const SMALLEST_GB = 20;
const NO_FAULTS = { errorBefore: 0, errorAfter: 0, resetAfter: 0 };

function spell({ location, image, labels, role, volumes: listed, ex_disk_auto_delete, ...same }) {
  const volumes = listed ?? [];
  const kept = volumes.filter(({ auto_delete }) => !auto_delete);
  const going = volumes.filter(({ auto_delete }) => auto_delete);
  return {
    ...same,
    availability_zone: location,
    image: IMAGES[image],
    tag: labels,
    iam_profile: role,
    del_root_vol_on_destroy: ex_disk_auto_delete,
    volumes: kept.map(({ name, size }) => ({ device: `/dev/${name}`, size })),
    block_device_mappings: going.map(({ name, size }) => ({
      DeviceName: `/dev/${name}`,
      Ebs: { VolumeSize: size, DeleteOnTermination: true },
    })),
  };
}

/** A device has the same size whenever it is listed anew, since no volume can shrink. */
const drawVolume = ({ random }, name) => ({
  name,
  size: SMALLEST_GB + DEVICES.indexOf(name),
  ...(random.chance(0.4) && { auto_delete: true }),
});

function drawSettings(draft, name) {
  const { random } = draft;
  const volumes = () => DEVICES.slice(0, random.between(1, 2)).map((one) => drawVolume(draft, one));
  return {
    location: HOME,
    image: 'new',
    size: SIZES[0],
    ...(random.chance(0.4) && { labels: { tier: 'web', team: 'shop' } }),
    ...(random.chance(0.35) && { external_ip: random.pick(['None', 'None', `${name}-ip`]) }),
    ...(random.chance(0.2) && { role: 'web' }),
    ...(random.chance(0.15) && { ex_disk_auto_delete: false }),
    ...(random.chance(0.15) && { external_ip: `${name}-ip`, delete_address: true }),
    ...(random.chance(0.1) && { spot_config: { type: 'persistent' } }),
    ...(random.chance(name === draft.favourite ? 0.7 : 0.15) && { volumes: volumes() }),
  };
}

const resize = changing('size', SIZES, 'update');

/** A successor of another size or zone may be out of stock while the old machine is not. */
function rebuild(settings, draft) {
  if (draft.random.chance(0.3)) resize(settings, draft);
  return draft.random.pick([
    changing('image', ['old', 'new'], 'replace'),
    changing('image', ['old', 'new'], 'replace'),
    changing('location', [HOME, ELSEWHERE], 'replace'),
  ])(settings, draft);
}

/** EC2 cannot change the size of a spot instance, so that takes a new one. */
const buildOf = ({ image, location, size, spot_config }) =>
  `${image} in ${location}${spot_config ? ` as a spot ${size}` : ''}`;

/** Half of these edits come with another that calls for a new machine. */
function ofVolumes(edit) {
  return (settings, draft) => {
    if (!settings.volumes?.length) return undefined;
    edit(settings.volumes, draft);
    return draft.random.chance(0.5) ? rebuild(settings, draft) : 'update';
  };
}

const EDITS = [
  rebuild,
  resize,
  resize,
  changing('labels', [{ tier: 'db' }, { layer: 'web', team: 'shop' }], 'update'),
  changing('role', ['web', 'db'], 'update'),
  changing('external_ip', ['None', 'ephemeral'], 'update'),
  changing('ex_disk_auto_delete', [true, false], 'update'),
  dropping('labels', 'volumes', 'delete_address'),
  dropping('external_ip', 'role', 'ex_disk_auto_delete'),
  dropping('external_ip', 'role', 'ex_disk_auto_delete'),
  ofVolumes((volumes, { random }) => takeOne(random, volumes)),
  ofVolumes((volumes) => volumes.reverse()),
  ofVolumes((volumes, draft) => {
    const free = DEVICES.find((device) => !volumes.some(({ name }) => name === device));
    if (free) volumes.splice(0, draft.random.between(0, 1), drawVolume(draft, free));
  }),
  ofVolumes((volumes, { random }) => {
    const volume = random.pick(volumes);
    volume.auto_delete = !volume.auto_delete;
  }),
];

/** What is undefined is left out. */
function traitsFrom({ labels = {}, ...single }) {
  const own = Object.entries(labels).filter(([key]) => !/^(Name$|cloudctl-)/.test(key));
  const entries = [
    ...Object.entries(single),
    ...own.map(([key, value]) => [`label ${key}`, value]),
  ];
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

const kit = {
  drawSettings,
  edits: EDITS,
  rebuild,
  drawMeddling: (random, name) => ({
    deed: random.pick(['tag', 'tag', 'attachDisk']),
    name,
    // Some are keys that the files have had, or will have.
    key: random.pick(['backup', 'backup', 'tier', 'layer']),
  }),
  drawSquatting: (random, name) => ({ deed: random.pick(['makeDisk', 'makeMachine']), name }),
  drawCloud: (random) => ({
    seed: random.between(1, 2 ** 30),
    regions: [REGION],
    timings: { requestMs: random.pick([0, 0, 20]), instanceMs: 200, deleteMs: 200, volumeMs: 20 },
    lag: drawLag(random),
    unconfirmed: drawUnconfirmed(random.pick),
  }),
  drawFaults: () => ({ faultRates: { errorBefore: 0.03, errorAfter: 0.03, resetAfter: 0.03 } }),
  drawShortage: (random) => ({
    [random.pick(['outOfStock', 'outOfStock', 'outOfStockLate'])]: random.pick([
      [HOME],
      [ELSEWHERE],
      [ELSEWHERE, `${HOME}/${SIZES[1]}`],
    ]),
  }),

  isShort: (shortage, { zone, traits }) =>
    [zone, `${zone}/${traits.size}`].some((one) => Object.values(shortage).flat().includes(one)),
  attachesInTwoCalls: true,
  buildOf,
  traitsOf: ({ size, labels, external_ip, role }) =>
    traitsFrom({ size, labels, address: external_ip, role }),
  needsRestart: (trait) => trait === 'size',
  exposures: (old, now) => (old.address === 'None' && now.address !== 'None' ? ['address'] : []),
};

/** An instance that a replacement has set aside is only its disks. */
function look(cloud) {
  const snapshot = cloud.snapshot();
  const instances = snapshot.instances.filter((one) => !isWayBack(one));
  const served = cloud
    .history()
    .filter(({ kind, what }) => kind === 'addresses' && what === 'attached');
  const isBoot = ({ snapshotId }) => snapshotId !== undefined;

  function describeMachine(instance) {
    const { id, name, zone, type: size, tags, state, volumeIds, spotRequestId } = instance;
    const hasRun = instance.hasRun && !isUnfinished(instance);
    return {
      id,
      name,
      zone,
      mapId: tags['cloudctl-map'],
      isManaged: tags['cloudctl-managed'] === 'true',
      isUp: hasRun && state === 'running',
      hasRun,
      bootDisk: snapshot.volumes.find((one) => volumeIds.includes(one.id) && isBoot(one))?.id,
      disks: volumeIds,
      build: buildOf({
        image: imageOf(instance),
        location: zone,
        size,
        spot_config: spotRequestId,
      }),
      traits: traitsFrom({
        size,
        labels: tags,
        address: addressOf(snapshot, instance),
        role: instance.profile?.name,
      }),
    };
  }

  function describeDisk(volume) {
    const { id, zone, sizeGb, tags, attachment } = volume;
    const user = instances.find((one) => one.id === attachment?.instanceId);
    // A new volume that a kill has left unattached is known by its size.
    const device = attachment?.device ?? DEVICES[sizeGb - SMALLEST_GB] ?? 'other';
    return {
      id,
      name: `${id}-${device.replace('/dev/', '')}`,
      zone,
      size: sizeGb,
      isBoot: isBoot(volume),
      user: user?.name,
      madeFor: tags['cloudctl-machine'],
      goesWithMachine: user && attachment.deleteOnTermination,
    };
  }

  return {
    machines: instances.map(describeMachine),
    disks: snapshot.volumes.map(describeDisk),
    addresses: snapshot.addresses.map(({ id, name }) => ({
      id,
      name,
      hasServed: served.some((one) => one.id === id),
    })),
  };
}

/** `change` gives the action and the parameters of a call, if there is such a machine. */
function onMachine(change) {
  return (cloud, { name, key }) => {
    const instance = cloud.snapshot().instances.find((one) => one.name === name);
    try {
      if (instance) cloud.act(...change(instance, key, cloud), { region: REGION });
    } catch (error) {
      // A refusal, as for a device that is taken, changes nothing.
      if (!(error instanceof Ec2Error)) throw error;
    }
  };
}

const makeDisk = (cloud, { name, zone = HOME }) =>
  cloud.seed({ region: REGION, volumes: [{ name, zone, sizeGb: 500 }] }).volumes[0];

const strangers = {
  makeDisk,
  makeMachine: (cloud, { name }) =>
    cloud.seed({
      region: REGION,
      instances: [
        {
          name,
          zone: HOME,
          type: SIZES[0],
          image: IMAGES.old,
          tags: { owner: 'them' },
          launch: { IamInstanceProfile: { Name: 'db' } },
        },
      ],
    }),
  tag: onMachine(({ id, tags }, Key) => [
    'CreateTags',
    { ResourceId: [id], Tag: [{ Key, Value: tags[Key] ?? 'theirs' }] },
  ]),
  attachDisk: onMachine(({ id, zone }, name, cloud) => [
    'AttachVolume',
    { InstanceId: id, VolumeId: makeDisk(cloud, { name, zone }), Device: '/dev/sdp' },
  ]),
};

export const lossesOnEc2 = {
  ...ec2,
  openStage,
  spell,
  look,
  strangers,
  fair: { outOfStock: [], outOfStockLate: [], faultRates: NO_FAULTS },
  createCloud: createEc2Cloud,
  drawScenario: (random, seed) => drawStory(random, seed, kit),
  brokenPromises: (outcome) => findLosses(outcome, kit),
};
