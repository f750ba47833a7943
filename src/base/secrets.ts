export const REDACTED = '[redacted]';

/** A known secret this long is hidden wherever it stands. */
export const DISTINCTIVE_LENGTH = 8;
/** A shorter one is hidden only as a whole word, and below this length only as a whole value. */
const WORD_LENGTH = 4;
/** How far past a cut to look for the end of a secret that starts before it. */
const LOOKAHEAD = 4096;

const MAX_NAME_LENGTH = 256;
const SECRET_NAME =
  /passw(?:or)?d|pass_?phrase|secret|credential|authorization|cookie|tokens?(?![a-z])|(?:priv|private|api|access|auth|license|signing|raw|encrypted)_?key|(?<![a-z])(?:pass|pwd|psk)(?![a-z])/;
/** These tell of a secret without holding it: `token_uri`, `wait_for_passwd_timeout`. */
const HARMLESS_NAME =
  /(?:_|key)(?:file|filename|path|dir|name|type|timeout|maxtries)$|(?:token_ur[il]|page_token|pub(?:lic)?_?key)$/;

/** In each, the first group is the part to hide. None of them can take more than linear time. */
const SECRET_SHAPES = [
  /(-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z\d ]{1,60}-----|$))/dgs,
  /:\/\/[^\s:/"]*:([^\s/"]+)@/dg,
  /\bBearer ([\w.~+/=-]{16,})/dg,
];
/** A reader of single lines needs these two to tell where a private key lies. */
export const PRIVATE_KEY_BEGINS = /-----BEGIN [A-Z\d ]*PRIVATE KEY/;
export const PRIVATE_KEY_ENDS = /-----END [A-Z\d ]*PRIVATE KEY/;
const HINT_OF_SHAPE = /-----BEGIN |:\/\/|Bearer /;
const LETTER_OR_DIGIT = /[\p{L}\p{N}]/u;

type Span = [start: number, end: number];

/** Whether a field of this name holds a secret, in any spelling: `apiKey`, `DB_PASSWORD`. */
export function isSecretName(name: string): boolean {
  const words = name
    .slice(-MAX_NAME_LENGTH)
    .replace(/(?<=[a-z\d])(?=[A-Z])|[-. ]/g, '_')
    .toLowerCase();
  return SECRET_NAME.test(words) && !HARMLESS_NAME.test(words);
}

/**
 * The first `length` characters of `text`, with the given secrets, private keys, URL passwords and
 * bearer tokens replaced. A secret that straddles the cut is hidden too.
 */
export function hideSecrets(text: string, secrets: readonly string[], length: number): string {
  const spans = spansOfShapes(text.slice(0, length + LOOKAHEAD));
  for (const secret of secrets) addSpansOfSecret(spans, text, secret, length);
  spans.sort(([first], [second]) => first - second);

  let result = '';
  let position = 0;
  for (const [start, end] of spans) {
    if (start >= length) break;
    if (start >= position) result += text.slice(position, start) + REDACTED;
    position = Math.max(position, end);
  }
  return result + text.slice(position, length);
}

/** Whether the text holds a private key, a URL with a password, or a bearer token. */
export const showsSecret = (text: string): boolean => spansOfShapes(text).length > 0;

/** Whether `hideSecrets` would find that secret in the text. */
export function containsSecret(text: string, secret: string): boolean {
  if (!text.includes(secret)) return false;
  const spans: Span[] = [];
  addSpansOfSecret(spans, text, secret, text.length);
  return spans.length > 0;
}

/** Each secret also as it looks inside JSON, which is how error messages tend to quote it. */
export function spellingsOf(secrets: readonly string[]): string[] {
  const spellings = new Set<string>();
  for (const secret of secrets) {
    if (typeof secret !== 'string' || secret === '') continue;
    spellings.add(secret).add(JSON.stringify(secret).slice(1, -1));
  }
  return [...spellings];
}

function spansOfShapes(text: string): Span[] {
  const spans: Span[] = [];
  if (!HINT_OF_SHAPE.test(text)) return spans;
  for (const shape of SECRET_SHAPES) {
    for (const { indices } of text.matchAll(shape)) {
      if (indices?.[1]) spans.push(indices[1]);
    }
  }
  return spans;
}

function addSpansOfSecret(spans: Span[], text: string, secret: string, length: number): void {
  if (secret.length < WORD_LENGTH) {
    if (text === secret) spans.push([0, text.length]);
    return;
  }
  const searched = text.slice(0, length + secret.length);
  let start = searched.indexOf(secret);
  while (start !== -1) {
    const end = start + secret.length;
    const counts = secret.length >= DISTINCTIVE_LENGTH || standsAlone(text, [start, end]);
    if (counts) spans.push([start, end]);
    start = searched.indexOf(secret, counts ? end : start + 1);
  }
}

function standsAlone(text: string, [start, end]: Span): boolean {
  return !LETTER_OR_DIGIT.test(text.charAt(start - 1)) && !LETTER_OR_DIGIT.test(text.charAt(end));
}
