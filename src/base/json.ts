/** Gives undefined for text that is not JSON, so that the caller words the fault, and quotes none of the text. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
