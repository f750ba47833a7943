const STAR = '*';
type Token = typeof STAR | ((character: string) => boolean);

export const isGlob = (word: string): boolean => /[*?[]/.test(word);

/**
 * Salt's tag globs, which are Python's `fnmatch`: `*` also crosses `/`, `?` is one character,
 * `[a-c]` and `[!a-c]` are sets, and everything else stands for itself.
 *
 * Globs come from clients, so no regular expression is made of them. Matching takes at most one
 * step for each pair of a tag's character and a glob's.
 */
export function tagMatcher(glob: string): (tag: string) => boolean {
  const tokens = tokenize(Array.from(glob));
  return (tag) => matches(tokens, Array.from(tag));
}

function tokenize(glob: string[]): Token[] {
  const tokens: Token[] = [];
  const lastBracket = glob.lastIndexOf(']');
  for (let index = 0; index < glob.length; index++) {
    const symbol = glob[index];
    const isNegated = glob[index + 1] === '!';
    const firstMember = index + (isNegated ? 2 : 1);
    if (symbol === STAR) {
      if (tokens.at(-1) !== STAR) tokens.push(STAR);
    } else if (symbol === '?') {
      tokens.push(() => true);
    } else if (symbol === '[' && firstMember < lastBracket) {
      // A set is never empty, so a bracket in first place is a member.
      index = glob.indexOf(']', firstMember + 1);
      const isMember = setOf(glob.slice(firstMember, index));
      tokens.push((character) => isMember(character) !== isNegated);
    } else {
      tokens.push((character) => character === symbol);
    }
  }
  return tokens;
}

function setOf(members: string[]): (character: string) => boolean {
  const ranges: { first: number; last: number }[] = [];
  for (let index = 0; index < members.length; index++) {
    const first = codeOf(members[index]);
    if (members[index + 1] === '-' && index + 2 < members.length) index += 2;
    ranges.push({ first, last: codeOf(members[index]) });
  }
  return (character) => {
    const code = codeOf(character);
    return ranges.some(({ first, last }) => first <= code && code <= last);
  };
}

function codeOf(character: string | undefined): number {
  return character?.codePointAt(0) ?? 0;
}

/** After a mismatch only the latest star takes one more character: earlier ones cannot help. */
function matches(tokens: Token[], tag: string[]): boolean {
  let next = 0;
  let position = 0;
  let star: { next: number; position: number } | undefined;
  while (position < tag.length) {
    const token = tokens[next];
    if (token === STAR) {
      star = { next: ++next, position };
    } else if (token?.(tag[position] ?? '')) {
      next++;
      position++;
    } else if (star) {
      next = star.next;
      position = ++star.position;
    } else {
      return false;
    }
  }
  if (tokens[next] === STAR) next++;
  return next === tokens.length;
}
