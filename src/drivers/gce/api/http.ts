import { Agent, EnvHttpProxyAgent, request, type Dispatcher } from 'undici';

export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  body: Uint8Array;
}

/** Rejects when no reply came. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

const LOOPBACK_URL = /^https?:\/\/(localhost|127\.[\d.]+|\[::1\])[:/]/;

// The caller's signal is the only time limit.
const AGENT_OPTIONS = { headersTimeout: 0, bodyTimeout: 0 };

let direct: Dispatcher | undefined;
let proxied: Dispatcher | undefined;

function dispatcherFor(url: string): Dispatcher {
  if (LOOPBACK_URL.test(url)) return (direct ??= new Agent(AGENT_OPTIONS));
  return (proxied ??= new EnvHttpProxyAgent(AGENT_OPTIONS));
}

export const sendOverHttp: Transport = async ({ url, ...options }) => {
  const reply = await request(url, { ...options, dispatcher: dispatcherFor(url) });
  return { status: reply.statusCode, body: await reply.body.bytes() };
};
