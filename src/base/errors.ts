/**
 * An error that cloudctl raises for itself, such as a lost lease or a cancelled step. It can pass
 * through a driver that was calling back, and must then come out unchanged.
 */
export class HostError extends Error {}

export function messageOf(error: unknown): string {
  // Node reports a host with several addresses as an AggregateError with no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
