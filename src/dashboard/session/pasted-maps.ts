/**
 * A pasted map may hold secrets, so neither the daemon nor the URL keeps it. The tab keeps the one
 * in the form, and that of each run which it has started, until it signs out.
 */
const keyOf = (run: string) => `cloudctl-map/${run}`;

export const pastedMap = (run = ''): string => sessionStorage.getItem(keyOf(run)) ?? '';

export function keepPastedMap(text: string, run = ''): void {
  try {
    sessionStorage.setItem(keyOf(run), text);
  } catch {
    // The storage is full. An older text must not pass for this one.
    sessionStorage.removeItem(keyOf(run));
  }
}
