import { messageOf } from '../../../base/errors.ts';
import { Unsent, type HttpReply, type Transport } from '../../../base/http.ts';
import { DriverError } from '../../contract/errors.ts';

/** These are the fields of the SDK's `HttpRequest` that its calls to AWS use. */
interface SignedRequest {
  method: string;
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  query?: Record<string, string | string[] | null>;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

export interface RequestHandler {
  handle(request: SignedRequest): Promise<{
    response: { statusCode: number; headers: Record<string, string>; body: Uint8Array };
  }>;
}

/** Lets the SDK send over cloudctl's transport. A call that certainly did not leave fails as definite. */
export function requestHandler(transport: Transport, timeoutMs: number): RequestHandler {
  return {
    async handle({ method, protocol, hostname, port, path, query = {}, headers, body }) {
      const origin = `${protocol}//${hostname}${port ? `:${port}` : ''}`;
      const search = Object.entries(query)
        .map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`)
        .join('&');
      const timeout = new AbortController();
      const timer = setTimeout(() => timeout.abort(), timeoutMs);
      try {
        const reply = await transport({
          method,
          url: `${origin}${path}${search && `?${search}`}`,
          headers,
          body: typeof body === 'object' ? Buffer.from(body).toString() : body,
          signal: timeout.signal,
        });
        return { response: { statusCode: reply.status, headers: {}, body: reply.body } };
      } catch (error) {
        if (error instanceof DriverError) throw error;
        const why = timeout.signal.aborted ? `nothing for ${timeoutMs / 1000} s` : messageOf(error);
        throw new DriverError('transient', `No answer from ${origin}: ${why}.`, {
          definite: error instanceof Unsent,
        });
      } finally {
        clearTimeout(timer);
      }
    },
  };
}

/** The SDK would take some other server's page for an empty account, and half a reply for a short list. */
export const answeredByAws =
  (transport: Transport): Transport =>
  async (request) => {
    const reply = await transport(request);
    if (reply.status >= 300 || isWhole(reply)) return reply;
    const { origin } = new URL(request.url);
    throw new DriverError('transient', `${origin} answered, but not with a whole reply of AWS's.`);
  };

const isWhole = ({ body }: HttpReply): boolean =>
  /(<\/\w+Response>|<\w+Response\b[^<>]*\/>)\s*$/.test(body.subarray(-300).toString());
