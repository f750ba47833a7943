/**
 * The part of google-gax that the SDK's clients run on. They still route, encode and page each call,
 * but it travels on our transport, and its reply stays the JSON that Google sent: turning that into
 * protobuf messages and back took half of a large run's time, and throws on a null.
 */
import { createRequire } from 'node:module';
import { FULL_SCHEMA_PATH } from './schema.ts';

export interface SdkRequest {
  method: string;
  headers: Record<string, string>;
  body?: string;
}

/** Carries a request that the SDK has encoded. Resolves to the body of a successful reply. */
export type Exchange = (url: string, request: SdkRequest) => Promise<Uint8Array>;

export interface GaxClientOptions {
  protocol: string;
  apiEndpoint: string;
  port: number;
  exchange: Exchange;
  /** Any value keeps gax from looking for credentials of its own. */
  authClient: object;
}

interface Service {
  resolveAll(): void;
}

interface Fallback {
  GrpcClient: (new (options: object) => object) & {
    getServiceMethods(service: Service): Record<string, object>;
  };
}

type EncodeRequest = (
  rpc: object,
  protocol: string,
  host: string,
  port: number,
  request: object,
) => Required<SdkRequest> & { url: string };

type Metadata = Record<string, string[]>;
type Callback = (error: unknown, reply?: object) => void;

export const GAX_PATH = createRequire(FULL_SCHEMA_PATH).resolve('google-gax');

/** Stands in for the package, whose own entry would load gRPC. */
export function loadGax(): object {
  // The bundler knows this function by name, and takes in the files that it asks for.
  const requireFromGax = createRequire(GAX_PATH);
  const fallback: Fallback = requireFromGax('./fallback.js');
  const { encodeRequest }: { encodeRequest: EncodeRequest } = requireFromGax('./fallbackRest.js');

  async function send(rpc: object, options: GaxClientOptions, request: object, metadata: Metadata) {
    const { protocol, apiEndpoint, port, exchange } = options;
    const { url, method, headers, body } = encodeRequest(rpc, protocol, apiEndpoint, port, request);
    for (const [name, [value = '']] of Object.entries(metadata)) headers[name] = value;
    const hasBody = method !== 'GET' && method !== 'DELETE';
    return parseReply(await exchange(url, { method, headers, body: hasBody ? body : undefined }));
  }

  class GrpcClient extends fallback.GrpcClient {
    async createStub(service: Service, options: GaxClientOptions): Promise<object> {
      service.resolveAll();
      const methods = Object.entries(fallback.GrpcClient.getServiceMethods(service));
      const stubOf =
        (rpc: object) => (request: object, metadata: Metadata, _: unknown, callback: Callback) => {
          send(rpc, options, request, metadata).then((reply) => callback(null, reply), callback);
          return { cancel: () => undefined };
        };
      return Object.fromEntries(methods.map(([name, rpc]) => [name, stubOf(rpc)]));
    }
  }

  return {
    fallback: { ...fallback, GrpcClient },
    loggingUtils: requireFromGax('google-logging-utils'),
  };
}

const utf8 = new TextDecoder();

export function parseReply(body: Uint8Array): object {
  const reply: unknown = JSON.parse(utf8.decode(body));
  if (typeof reply === 'object' && reply !== null && !Array.isArray(reply)) return reply;
  throw new Error('It is not a JSON object.');
}
