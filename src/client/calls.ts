/** The JSON and the paths of the calls that reach a driver outside any run. */

export type CatalogueKind = 'locations' | 'images' | 'sizes';

export interface CallResult {
  /** It has salt-cloud's shape. */
  result: unknown;
  warnings: string[];
}

export interface ProviderQuery {
  /** Takes the place of the provider's region, as `-L` does. */
  location?: string;
}

/** These choose among machines of one name. */
export interface MachineQuery {
  provider?: string;
  /** A location, or the machine's id. */
  location?: string;
}

export interface DriverArguments {
  /** Each value is text, as on the command line. */
  args?: Record<string, string>;
}

function pathOf(segments: string[], query: object): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `v1/${segments.map(encodeURIComponent).join('/')}?${new URLSearchParams(given).toString()}`;
}

export const providerPath = (provider: string, rest: string[], query: ProviderQuery): string =>
  pathOf(['providers', provider, ...rest], query);

export const machinePath = (name: string, rest: string[], query: MachineQuery): string =>
  pathOf(['machines', name, ...rest], query);
