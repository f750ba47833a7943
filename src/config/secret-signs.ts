// What the serializer hides in an event must stay out of the store too. Neither folder may import
// the other, so `events/secrets.ts` repeats these rules, and a test holds the two together.

const MAX_NAME_LENGTH = 256;
const SECRET_NAME =
  /passw(?:or)?d|pass_?phrase|secret|credential|authorization|cookie|tokens?(?![a-z])|(?:priv|private|api|access|auth|license|signing|raw|encrypted)_?key|(?<![a-z])(?:pass|pwd|psk)(?![a-z])/;
/** These tell of a secret without holding it: `token_uri`, `wait_for_passwd_timeout`. */
const HARMLESS_NAME =
  /(?:_|key)(?:file|filename|path|dir|name|type|timeout|maxtries)$|(?:token_ur[il]|page_token|pub(?:lic)?_?key)$/;
const SECRET_SHAPE =
  /-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY|:\/\/[^\s:/"]*:[^\s/"]+@|\bBearer [\w.~+/=-]{16}/;

/** Whether values under this key are secret, in any spelling: `apiKey`, `DB_PASSWORD`. */
export function isSecretKey(key: string): boolean {
  const words = key
    .slice(-MAX_NAME_LENGTH)
    .replace(/(?<=[a-z\d])(?=[A-Z])|[-. ]/g, '_')
    .toLowerCase();
  return SECRET_NAME.test(words) && !HARMLESS_NAME.test(words);
}

/** Whether the text holds a private key, a URL with a password, or a bearer token. */
export function showsSecret(text: string): boolean {
  return SECRET_SHAPE.test(text);
}
