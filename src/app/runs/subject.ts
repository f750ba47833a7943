const NAMES_IN_SUBJECT = 10;

interface Asked {
  action: 'create' | 'destroy' | 'adopt';
  /** The map's file or name. */
  map?: string;
  profile?: string;
  /** Of machines that are created without a profile. */
  provider?: string;
  names?: string[];
}

/** What a run is recorded as being about, in a few words however many machines it has. */
export function subjectOf({ action, map, profile, provider, names = [] }: Asked): string {
  if (map !== undefined) return `map ${map}`;
  if (provider !== undefined) return `provider ${provider}`;
  if (action === 'create') return `profile ${profile}`;
  const shown = `names ${names.slice(0, NAMES_IN_SUBJECT).join(' ')}`;
  const more = names.length - NAMES_IN_SUBJECT;
  return more > 0 ? `${shown} and ${more} more` : shown;
}
