/** Finds the machines that a request names, by the rule of the command line. */
import { accessOf, type Clouds } from '../engine/index.ts';
import {
  asksProvider,
  describeSkipped,
  formatQuery,
  MachineFinder,
  parseQuery,
  skippedProviders,
} from '../plan/targets.ts';
import { Problem } from './problem.ts';
import { sightMachines, type Place, type Sighting } from '../app/machines/locate.ts';

export const CHOOSE_BY_QUERY =
  'Under /v1/machines, "provider" and "location", which also takes an id, do the same.';

/** Rejects if a word fits several machines, or fits none while a provider cannot be asked. */
export async function findAll(clouds: Clouds, words: string[], only?: string) {
  const { configuration } = clouds;
  const { sightings, problems } = await sightMachines(clouds, { provider: only });
  const skipped = skippedProviders(configuration);
  const known = [...configuration.providers.map(accessOf), ...skipped];
  const gaps = [...problems, ...skipped.map((one) => ({ ...one, message: describeSkipped(one) }))];
  const finder = new MachineFinder(
    sightings.map((sighting) => ({ ...sighting, ...accessOf(sighting.provider), sighting })),
  );

  const chosen = new Set<Sighting>();
  const unmatched: string[] = [];
  for (const query of words.map((word) => parseQuery(word, known))) {
    const matches = finder.find(query);
    if (matches.length > 1) {
      const message = `${query.name}: ${finder.describeAmbiguity(matches)} ${CHOOSE_BY_QUERY}`;
      throw new Problem(409, message);
    }
    const unasked = gaps.filter((gap) => asksProvider(query, gap));
    if (matches[0]) chosen.add(matches[0].sighting);
    else if (!unasked[0]) unmatched.push(query.word);
    else {
      const message = `Whether ${query.name} exists is unknown. ${unasked[0].message}`;
      throw new Problem(502, message, { problems: unasked });
    }
  }
  return { chosen: [...chosen], unmatched };
}

export async function findOne(clouds: Clouds, name: string, place: Place): Promise<Sighting> {
  const { provider, location } = place;
  const word = formatQuery({ provider, place: location, name });
  const [sighting] = (await findAll(clouds, [word], provider)).chosen;
  if (sighting) return sighting;
  throw new Problem(404, `No machine is named "${name}".`);
}
