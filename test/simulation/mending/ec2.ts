import { addressOf, imageOf, isUp, machinesIn } from '../ec2/fleet.ts';
import { ec2 } from '../ec2/platform.ts';
import { nothingForeignTouched, nothingLeaks, oneInstancePerName } from '../ec2/promises.ts';
import { drawCloud, IMAGES, ZONES } from '../ec2/scenario.ts';
import { brokenByMending, isAskedOf } from './promises.ts';
import { drawMending } from './story.ts';
import { watch } from './timeline.ts';

const [HOME, FALLBACK, ELSEWHERE] = ZONES;
const KEPT_VOLUME = { device: '/dev/sdf', size: 10, tags: { fate: 'stays' } };

const kit = {
  drawSettings: (random, name) => ({
    availability_zone: HOME,
    size: 't3.small',
    tag: { tier: 'today' },
    external_ip: random.pick([`${name}-ip`, 'ephemeral']),
    ...random.pick([{ fallback_locations: [FALLBACK] }, { volumes: [KEPT_VOLUME] }, {}, {}]),
  }),
  drifts: [
    { chance: 0.3, earlier: () => ({ tag: { tier: 'earlier' } }) },
    { chance: 0.15, earlier: (_settings, name) => ({ external_ip: `${name}-old` }) },
    { chance: 0.5, earlier: () => ({ size: 't3.micro' }) },
    { chance: 0.35, earlier: () => ({ image: IMAGES.old, delete_address: true }) },
    // No volume can follow its machine to another zone.
    { chance: 0.1, earlier: ({ volumes }) => !volumes && { availability_zone: ELSEWHERE } },
  ],
  revised: { tag: { tier: 'today', revised: 'yes' } },
  drawCloud,
  drawWeather: (random) => ({ outOfStock: random.pick([[HOME], [HOME, FALLBACK]]) }),
  fair: { outOfStock: [] },

  remedies: {
    tier: 'update',
    address: 'update',
    size: 'update',
    hasOldImage: 'replace',
    isPlaced: 'replace',
  },
  traitsOf: ({ tag, external_ip, size, volumes = [] }) => ({
    tier: tag.tier,
    address: external_ip,
    size,
    volumes: volumes.length,
    hasOldImage: false,
    isPlaced: true,
    isRevised: false,
  }),
};

function fleetOf(snapshot) {
  const entries = machinesIn(snapshot).map((instance) => {
    const { id, name, tags, type, zone, volumeIds } = instance;
    const traits = {
      tier: tags.tier,
      address: addressOf(snapshot, instance),
      size: type,
      volumes: volumeIds.length - 1,
      hasOldImage: imageOf(instance) === 'old',
      isPlaced: zone !== ELSEWHERE,
      isRevised: 'revised' in tags,
    };
    return [name, { id, mapId: tags['cloudctl-map'], isUp: isUp(instance), traits }];
  });
  return Object.fromEntries(entries);
}

/** `delete_address` counts for a prune and a destroy, and never for a replacement. */
function* whatServedIsKept({ scenario, history }) {
  const mayGo = scenario.cast
    .filter(({ name, role }) => role === 'dropped' || isAskedOf(scenario, name, 'destroy'))
    .map(({ earlier }) => earlier.delete_address && earlier.external_ip);
  for (const { kind, id, tags } of history.filter(({ what }) => what === 'deleted')) {
    const hasServed = history.some((one) => one.id === id && one.what === 'attached');
    if (kind === 'addresses' && hasServed && !mayGo.includes(tags.Name)) {
      yield `${tags.Name} had served a machine and was released.`;
    }
    const machine = scenario.cast.find(({ name }) => name === tags['cloudctl-machine']);
    // Only a machine that the map has added can be destroyed before its volume has served.
    if (kind === 'volumes' && tags.fate === 'stays' && machine.role !== 'added') {
      yield `The kept volume of ${machine.name} was deleted.`;
    }
  }
}

export const mendingOnEc2 = {
  ...ec2,
  drawScenario: (random) => drawMending(random, kit),
  watch: (world) => watch(world, (cloud) => fleetOf(cloud.snapshot())),
  brokenPromises: (outcome) =>
    brokenByMending(outcome, kit, [
      oneInstancePerName,
      nothingLeaks,
      nothingForeignTouched,
      whatServedIsKept,
    ]),
};
