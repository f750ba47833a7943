/** `${cloudctl:NAME.FIELD}`, as it is written. */
export interface Reference {
  /** A machine's name, its key in the map, or a glob. */
  name: string;
  /** The field, then whatever leads into it. */
  path: string[];
}

export interface Malformed {
  problem: string;
}

/** Plain text has its escapes undone. */
export type TextPart = string | Reference | Malformed;

const MARK = '{cloudctl:';
/** Each pair of dollar signs stands for one, and a sign that is left over opens a reference. */
const OPENING = /(?<!\$)(\$+)\{cloudctl:/g;
const BODY = /([^\s{}$]{0,512})\}/y;
const NAME = /^(?:[\p{L}\p{N}_*?-]|\[!?[a-zA-Z\d-]+\])+$/u;
const STEP = /^[\p{L}\p{N}_-]+$/u;

/** Tells whether the text holds a reference, a malformed one or an escape. */
export const hasMark = (text: string): boolean => text.includes(`$${MARK}`);

export const formatReference = ({ name, path }: Reference): string =>
  `$${MARK}${[name, ...path].join('.')}}`;

export function parseText(text: string): TextPart[] {
  const parts: TextPart[] = [];
  let position = 0;
  for (const { 0: opening, 1: dollars = '', index } of text.matchAll(OPENING)) {
    parts.push(text.slice(position, index) + '$'.repeat(Math.floor(dollars.length / 2)));
    position = index + opening.length;
    if (dollars.length % 2 === 0) {
      parts.push(MARK);
      continue;
    }
    BODY.lastIndex = position;
    const [whole = '', body] = BODY.exec(text) ?? [];
    parts.push(parseBody(body));
    position += whole.length;
  }
  parts.push(text.slice(position));
  return parts.filter((part) => part !== '');
}

/** Text that is not closed may be anything, a secret too, so it is not quoted. */
function parseBody(body: string | undefined): Reference | Malformed {
  if (body === undefined) return { problem: 'It must end with "}", and can hold no space.' };
  const [name = '', ...path] = body.split('.');
  if (!NAME.test(name)) return { problem: `"${name}" is neither a machine's name nor a glob.` };
  if (path.length === 0) return { problem: `"${name}" is not followed by a field.` };
  const odd = path.find((step) => !STEP.test(step));
  return odd === undefined ? { name, path } : { problem: `"${odd}" cannot name a field.` };
}

/**
 * Globs work as in a shell: `*`, `?`, `[a-c]` and `[!a-c]`. A set such as `[z-a]` matches nothing.
 */
export function globMatcher(glob: string): (name: string) => boolean {
  const source = glob.replaceAll(/\*+/g, '.*').replaceAll('?', '.').replaceAll('[!', '[^');
  try {
    const pattern = new RegExp(`^${source}$`, 'u');
    return (name) => pattern.test(name);
  } catch {
    return () => false;
  }
}
