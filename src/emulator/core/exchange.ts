import { sleep } from '../../base/time.ts';

export interface CloudRequest {
  method: string;
  /** Path and query. */
  url: string;
  /** Names are in lower case. */
  headers: Record<string, string | string[] | undefined>;
  body?: string;
}

export interface CloudResponse {
  status: number;
  /** The reason phrase, where it is not the usual one. Proxmox puts its error messages there. */
  reason?: string;
  body: string;
}

/** `reset` is a connection that ended with no answer. */
export type CloudReply = CloudResponse | 'reset';

/**
 * Answers a request halfway through a round trip of `requestMs`. `signal` is the client hanging up:
 * the reply is then `reset`, but the request still takes effect.
 */
export async function roundTrip(
  requestMs: number,
  signal: AbortSignal | undefined,
  answer: () => Promise<CloudReply>,
): Promise<CloudReply> {
  const outboundMs = Math.floor(requestMs / 2);
  if (outboundMs > 0) await sleep(outboundMs);
  const reply = await answer();
  if (requestMs > 0) await sleep(requestMs - outboundMs, signal);
  return signal?.aborted ? 'reset' : reply;
}
