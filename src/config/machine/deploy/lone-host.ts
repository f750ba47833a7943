import { buildCatalogue, type Catalogue } from '../../providers/definitions.ts';
import type { Layer } from '../../files/layer.ts';
import { Report } from '../../model/report.ts';
import { filterKeys, fromObject } from '../../yaml/tree.ts';

/** The main file alone, with one provider and one profile that are named after the driver. */
export function catalogueForHost({ cwd, sources, vocabularies }: Catalogue, driver: string) {
  const layerOf = (entry: object): Layer => ({
    root: fromObject({ [driver]: entry }),
    broken: [],
    warnings: [],
    hasSaltFiles: false,
  });
  const alone = {
    ...sources,
    main: { ...sources.main, root: filterKeys(sources.main.root, (key) => key !== 'providers') },
    providers: layerOf({ driver }),
    profiles: layerOf({ provider: driver }),
  };
  const dialects = vocabularies.map(({ dialect }) => dialect);
  return buildCatalogue({ cwd, sources: alone }, dialects, new Report());
}
