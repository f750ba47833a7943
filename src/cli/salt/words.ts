/** The operands of `-a` and `-f`: `key=value` splits at the first `=`, and values stay text. */
export function splitWords(words: string[]): { names: string[]; args: Record<string, string> } {
  const pairs = words
    .filter((word) => word.includes('='))
    .map((word) => [word.slice(0, word.indexOf('=')), word.slice(word.indexOf('=') + 1)] as const);
  return { names: words.filter((word) => !word.includes('=')), args: Object.fromEntries(pairs) };
}
