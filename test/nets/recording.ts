/** Plays seeds of the simulation, and notes what the engine asks of the cloud and of the store. */
import { gce } from '../simulation/gce.ts';
import { lossesOnGce } from '../simulation/losses/gce.ts';
import { lossesOnProxmox } from '../simulation/losses/proxmox.ts';
import { mendingOnGce } from '../simulation/mending/gce.ts';
import { mendingOnProxmox } from '../simulation/mending/proxmox.ts';
import { openStage } from '../simulation/play.ts';
import { proxmox } from '../simulation/proxmox/platform.ts';
import { createRandom } from '../simulation/random.ts';

export const STORIES = [
  { name: 'gce-creating', platform: gce, seeds: [1, 2, 3] },
  { name: 'gce-mending', platform: mendingOnGce, seeds: [1, 2] },
  { name: 'gce-losses', platform: lossesOnGce, seeds: [1, 2, 3] },
  { name: 'proxmox-creating', platform: proxmox, seeds: [1, 2, 3] },
  { name: 'proxmox-mending', platform: mendingOnProxmox, seeds: [1, 2] },
  { name: 'proxmox-losses', platform: lossesOnProxmox, seeds: [1, 2, 3] },
];

/** Resolves to the calls and the commits that the engine sent, in the order in which it sent them. */
export async function record(platform, seed) {
  const entries = [];

  const noting = (carry) => async (request) => {
    const call = { method: request.method, url: request.url, status: '---' };
    entries.push({ call });
    const reply = await carry(request);
    call.status = reply.status;
    return reply;
  };
  const driverOver = (carry, cloud) => platform.driverOver(noting(carry), cloud);

  function backend(opened) {
    function commit(change) {
      entries.push({ change: structuredClone(change) });
      return opened.store.commit(change);
    }
    return { ...opened, store: { ...opened.store, commit } };
  }

  const play = (platform.openStage ?? openStage)({ ...platform, driverOver }, { backend });
  const random = createRandom(seed);
  await play(platform.drawScenario(random, seed), random);
  return entries;
}
