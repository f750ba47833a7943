/**
 * A long run spends much of its time in the SDK's middleware, which signs calls and finds their
 * hosts. This keeps only the SDK's serializer and parser, and parses a repeated reply once.
 */
import { EC2Client } from '@aws-sdk/client-ec2';

const REPLIES_KEPT = 300;
const ENDPOINT = { protocol: 'http:', hostname: '127.0.0.1', port: 9, path: '/' };

const parsed = new Map();

/** It changes every client of the process, and so is only for a test file that has its own. */
export function lightenSdk() {
  EC2Client.prototype.send = async function send({ schema, input }) {
    const { protocol, requestHandler, region, credentials } = this.config;
    const [, namespace, name, traits, inputSchema, outputSchema] = schema;
    const operation = { namespace, name, traits, input: inputSchema(), output: outputSchema() };
    const context = Object.assign(Object.create(this.config), { endpoint: async () => ENDPOINT });

    const request = await protocol.serializeRequest(operation, input, context);
    const scope = `${(await credentials()).accessKeyId}/20300101/${await region()}/ec2`;
    request.headers.authorization = `AWS4-HMAC-SHA256 Credential=${scope}/aws4_request`;
    const { response } = await requestHandler.handle(request);

    const text = response.body.toString().replace(/<requestId>[^<]*/, '');
    if (parsed.has(text)) return parsed.get(text);
    const output = await protocol
      .deserializeResponse(operation, context, response)
      .catch((error) => {
        throw Object.assign(error, { $metadata: { httpStatusCode: response.statusCode } });
      });
    if (parsed.size === REPLIES_KEPT) parsed.clear();
    parsed.set(text, output);
    return output;
  };
}
