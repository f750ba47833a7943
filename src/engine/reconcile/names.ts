const NAMES_SHOWN = 5;

/** Short enough for a sentence, however many there are. */
export function someOf(names: string[]): string {
  const shown = names.slice(0, NAMES_SHOWN).join(', ');
  return names.length > NAMES_SHOWN ? `${shown} and ${names.length - NAMES_SHOWN} more` : shown;
}
