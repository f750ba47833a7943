/** Lays `ex_instance_gce_struct` over an instance. */
import { isMapping } from '../../../base/collections.ts';
import type { Instance } from '../api/sdk.ts';
import { fromProjects, regionOf, subnetworkPath } from '../paths.ts';

export function valueAt(root: unknown, path: string[]): unknown {
  return path.reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], root);
}

/** Returns a copy that has the value at that path. */
export function withValue<Root>(root: Root, [key, ...rest]: string[], value: unknown): Root {
  if (key === undefined) return value as Root;
  return { ...root, [key]: withValue(valueAt(root, [key]), rest, value) };
}

/** The struct with a path for each bare name, as the machine in that zone needs it. */
export function withPaths(struct: Instance, project: string, zone: string): Instance {
  const region = regionOf(zone);
  const pathOf = (scope: string, name: string) =>
    name.includes('/') ? fromProjects(name) : `projects/${project}/${scope}/${name}`;
  const { networkInterfaces, resourcePolicies } = struct;
  return {
    ...struct,
    networkInterfaces: networkInterfaces?.map(({ network, subnetwork, ...nic }) => ({
      ...nic,
      network: network && pathOf('global/networks', network),
      subnetwork: subnetwork && subnetworkPath(project, region, fromProjects(subnetwork)),
    })),
    resourcePolicies: resourcePolicies?.map((name) =>
      pathOf(`regions/${region}/resourcePolicies`, name),
    ),
  };
}

/** Mappings merge, and the first interface merges with the body's own. */
export function withStruct(body: Instance, struct: Instance): Instance {
  const [first, ...further] = struct.networkInterfaces ?? [];
  const networkInterfaces = [merge(body.networkInterfaces?.[0], first), ...further];
  return merge(body, { ...struct, networkInterfaces }) as Instance;
}

function merge(lower: unknown, higher: unknown): unknown {
  if (!isMapping(lower) || !isMapping(higher)) return higher ?? lower;
  const merged = Object.entries(higher).map(([key, value]) => [key, merge(lower[key], value)]);
  return { ...lower, ...Object.fromEntries(merged) };
}
