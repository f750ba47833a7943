import { ComputeError, notFound } from './errors.ts';
import type { ComputeCall, ComputeWorld } from './world.ts';

const NAMESPACE = 'hostkeys';

/** No guest runs here, so a running instance has published whatever the settings say. */
export function getGuestAttributes(world: ComputeWorld, call: ComputeCall): object {
  const { metadata, status, selfLink } = world.instances.get(call, call.name);
  const setting = metadata.items?.find(({ key }) => key === 'enable-guest-attributes');
  if (!/^(true|y|yes|1)$/i.test(setting?.value ?? '')) {
    throw new ComputeError(403, 'Guest attributes endpoint access is disabled.');
  }
  const queryPath = call.query.get('queryPath') ?? '';
  const published = status === 'RUNNING' ? world.settings.hostKeys : [];
  if (published.length === 0 || !`${NAMESPACE}/`.startsWith(queryPath)) throw notFound(queryPath);

  const items = published.map((line) => {
    const [key, value] = line.split(' ');
    return { namespace: NAMESPACE, key, value };
  });
  return {
    kind: 'compute#guestAttributes',
    queryPath,
    queryValue: { items },
    selfLink: `${selfLink}/guestAttributes/${queryPath}`,
  };
}
