import { messageOf } from '../../../base/errors.ts';
import { Unsent, Untrusted, type HttpReply, type Transport } from '../../../base/http.ts';
import { DriverError } from '../../contract/errors.ts';

export type Method = 'GET' | 'POST' | 'PUT' | 'DELETE';

/** What is undefined is left out, and a list repeats its key. */
export type Params = Record<string, string | number | boolean | string[] | undefined>;

export interface ProxmoxCall {
  method: Method;
  /** The path lies below `/api2/json`. */
  path: string;
  params?: Params;
}

export interface SendOptions {
  headers?: Record<string, string>;
  /** Whether it does no harm if it arrives twice. */
  mayRepeat: boolean;
  /** This is awaited immediately before each send. */
  beforeSend?: () => Promise<void>;
  /** The one URL to ask. */
  via?: string;
}

const GATEWAY_FAILURES = new Set([502, 503, 504]);

function encode(params: Params): string {
  const form = new URLSearchParams();
  for (const [key, value] of Object.entries(params)) {
    for (const item of [value ?? []].flat()) {
      form.append(key, String(typeof item === 'boolean' ? Number(item) : item));
    }
  }
  return form.toString();
}

/** The nodes' URLs. Any of them answers for the cluster, so calls stay with one until it fails. */
export class Endpoints {
  private readonly transport: Transport;
  private readonly timeoutMs: number;
  private order: string[];

  constructor(urls: string[], transport: Transport, timeoutMs: number) {
    this.order = urls;
    this.transport = transport;
    this.timeoutMs = timeoutMs;
  }

  /** The one in use comes first. */
  get urls(): readonly string[] {
    return this.order;
  }

  /** Rejects as definite if the request certainly reached nobody. */
  async send(call: ProxmoxCall, delivery: SendOptions): Promise<HttpReply> {
    const { mayRepeat, beforeSend, via } = delivery;
    const problems: string[] = [];
    const errors: unknown[] = [];

    for (const url of via ? [via] : this.order) {
      await beforeSend?.();
      try {
        const reply = await this.sendTo(url, call, delivery.headers);
        if (GATEWAY_FAILURES.has(reply.status)) this.demote(url);
        return reply;
      } catch (error) {
        this.demote(url);
        errors.push(error);
        problems.push(`${url}: ${messageOf(error)}`);
        if (!mayRepeat && !(error instanceof Unsent)) break;
      }
    }

    const definite = !mayRepeat && errors.every((error) => error instanceof Unsent);
    if (errors.every((error) => error instanceof Untrusted)) {
      const advice = "Give the provider the cluster's ca_file, or each node's fingerprint.";
      const message = `Nothing was sent to ${problems.join('; ')}. ${advice}`;
      throw new DriverError('credential', message, { definite });
    }
    throw new DriverError('transient', `No answer from url ${problems.join('; ')}.`, { definite });
  }

  private demote(url: string): void {
    this.order = [...this.order.filter((other) => other !== url), url];
  }

  private async sendTo(
    origin: string,
    call: ProxmoxCall,
    given: SendOptions['headers'],
  ): Promise<HttpReply> {
    const { method, path, params = {} } = call;
    const form = encode(params);
    const hasBody = method === 'POST' || method === 'PUT';
    const url = `${origin}/api2/json${path}${form && !hasBody ? `?${form}` : ''}`;
    const headers = { ...given };
    if (hasBody) headers['content-type'] = 'application/x-www-form-urlencoded';

    const timeout = new AbortController();
    const silence = `nothing for ${this.timeoutMs / 1000} s`;
    const timer = setTimeout(() => timeout.abort(new Error(silence)), this.timeoutMs);
    try {
      const body = hasBody ? form : undefined;
      return await this.transport({ method, url, headers, body, signal: timeout.signal });
    } catch (error) {
      throw timeout.signal.aborted && !(error instanceof Unsent) ? new Error(silence) : error;
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Some other server's page must not pass for an answer. */
export function dataOf({ body }: HttpReply, label: string): unknown {
  try {
    const { data } = JSON.parse(body.toString()) as { data?: unknown };
    if (data !== undefined) return data;
  } catch {
    // Reported below.
  }
  throw new DriverError('transient', `The answer to ${label} is not one of the Proxmox API.`);
}
