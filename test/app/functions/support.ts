// Loaded now, since the virtual clock does not wait for an import.
import '../../../src/drivers/gce/functions/offering.ts';
import { decode } from '../../../src/events/codec.ts';
import { accessOf } from '../../../src/engine/cloud/clouds.ts';
import { callAction, callFunction } from '../../../src/app/functions/functions.ts';
import { inStory, ZONE } from '../../engine/support.ts';
import { startProcess } from '../../simulation/process.ts';

export const REGION = 'europe-west4';
export { ZONE };

/** `k=v k=v`, where a value holds no space. */
const argumentsIn = (words) => Object.fromEntries(words.map((word) => word.split(/=(.*)/s, 2)));

/** A story in which `f` and `a` take a command line, and go through the real SDK to the emulator. */
export function withFunctions(story) {
  return inStory((operator) => {
    const { engine, backend } = startProcess(operator.world);
    const [provider] = operator.world.configuration.providers;
    const events = [];
    const store = {
      ...backend.store,
      commit(change) {
        events.push(...(change.events ?? []).map(({ tag, body }) => ({ tag, ...decode(body) })));
        return backend.store.commit(change);
      },
    };
    const watched = { ...backend, store };

    function f(line) {
      const [name, ...words] = line.split(' ');
      return callFunction(watched, engine.openClouds(), provider, name, argumentsIn(words), 'test');
    }

    async function a(line) {
      const [action, name, ...words] = line.split(' ');
      const clouds = engine.openClouds();
      const driver = await clouds.driverFor(accessOf(provider));
      const machine = await driver.find({ name, location: ZONE });
      const target = { ...accessOf(provider), name };
      return callAction(watched, clouds, target, machine, action, argumentsIn(words), {
        requestedBy: 'test',
      });
    }

    const told = () =>
      events.splice(0).map(({ tag, event }) => `${tag.slice('salt/cloud/'.length)}: ${event}`);
    return story({ ...operator, f, a, events, told, backend, provider });
  });
}
