import http from 'node:http';
import https from 'node:https';
import { proxyFor } from '../../../base/proxy.ts';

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

/** Rejects when no whole reply came. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

// The timeout only retires idle sockets, before the server would. The signal limits a call.
const AGENT_OPTIONS = { keepAlive: true, maxFreeSockets: 1024, timeout: 30_000 };

const agents = new Map<string, Promise<http.Agent>>();

async function createAgent(url: URL): Promise<http.Agent> {
  const proxy = proxyFor(url);
  if (proxy) {
    const { HttpsProxyAgent } = await import('https-proxy-agent');
    return new HttpsProxyAgent(proxy, AGENT_OPTIONS);
  }
  return url.protocol === 'https:' ? new https.Agent(AGENT_OPTIONS) : new http.Agent(AGENT_OPTIONS);
}

function agentFor(url: URL): Promise<http.Agent> {
  let agent = agents.get(url.origin);
  if (!agent) {
    agent = createAgent(url);
    agents.set(url.origin, agent);
  }
  return agent;
}

/** Node's own client, which costs less to load and to call than the alternatives. */
export const sendOverHttp: Transport = async ({ url: written, body, ...options }) => {
  const url = new URL(written);
  const agent = await agentFor(url);
  const { request } = url.protocol === 'https:' ? https : http;

  return new Promise((resolve, reject) => {
    const sending = request(url, { ...options, agent }, (reply) => {
      const chunks: Buffer[] = [];
      reply.on('data', (chunk: Buffer) => chunks.push(chunk));
      reply.on('error', reject);
      reply.on('end', () =>
        resolve({ status: reply.statusCode ?? 0, body: Buffer.concat(chunks) }),
      );
    });
    sending.on('error', reject);
    sending.end(body);
  });
};
