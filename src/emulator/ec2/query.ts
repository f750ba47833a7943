/** The Query protocol: a form comes in, and XML goes out. */
import type { CloudRequest, CloudResponse } from '../core/exchange.ts';
import type { Reply } from './actions/action.ts';
import type { Service } from './actions/index.ts';
import type { Ec2Error } from './model/errors.ts';

export const VERSIONS: Record<Service, string> = { ec2: '2016-11-15', sts: '2011-06-15' };

/** Parameters as a tree: `Tag.1.Key` is `Tag[0].Key`. Every leaf is text. */
export type Parameters = Record<string, unknown>;

export interface QueryRequest {
  service: Service;
  action: string;
  version?: string;
  isDryRun: boolean;
  parameters: Parameters;
  /** These three come from the signature's scope, and are empty without one. */
  accessKey: string;
  region: string;
  signedFor: string;
  sessionToken?: string;
}

const SCOPE = /^AWS4-HMAC-SHA256 Credential=([^/]+)\/\d{8}\/([^/]+)\/([^/]+)\/aws4_request/;

export function readQuery({ url, headers, body }: CloudRequest): QueryRequest {
  const form = new URLSearchParams(body || url.replace(/^[^?]*/, ''));
  const { Action, Version, DryRun, ...flat } = Object.fromEntries(form);
  const [, accessKey = '', region = '', signedFor = ''] =
    SCOPE.exec(String(headers.authorization)) ?? [];
  return {
    service: signedFor === 'sts' ? 'sts' : 'ec2',
    action: Action ?? '',
    version: Version,
    isDryRun: DryRun === 'true',
    parameters: treeOf(flat),
    accessKey,
    region,
    signedFor,
    sessionToken: headers['x-amz-security-token']?.toString(),
  };
}

type Branch = Map<string, Branch | string>;

function treeOf(flat: Record<string, string>): Parameters {
  const root: Branch = new Map();
  for (const [name, value] of Object.entries(flat)) {
    const path = name.split('.');
    const leaf = path.pop() ?? '';
    let branch = root;
    for (const part of path) {
      const found = branch.get(part);
      const next: Branch = found instanceof Map ? found : new Map();
      branch.set(part, next);
      branch = next;
    }
    branch.set(leaf, value);
  }
  return Object.fromEntries(entriesOf(root));
}

const entriesOf = (branch: Branch) =>
  Array.from(branch, ([name, child]): [string, unknown] => [name, plain(child)]);

function plain(node: Branch | string): unknown {
  if (typeof node === 'string') return node;
  const entries = entriesOf(node);
  if (!entries.every(([name]) => /^\d+$/.test(name))) return Object.fromEntries(entries);
  return entries.sort(([one], [other]) => Number(one) - Number(other)).map(([, value]) => value);
}

/** Returns parameters as they would be after a trip over the wire, which has no empty list. */
export const asSent = (parameters: object): Parameters =>
  JSON.parse(JSON.stringify(parameters), (_name, value: unknown) => {
    if (Array.isArray(value) && value.length === 0) return undefined;
    return typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
  }) as Parameters;

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };
const SPECIAL = /[&<>"\r\n]/g;
const escape = (special: string) => ENTITIES[special] ?? `&#${special.charCodeAt(0)};`;

function xmlOf(value: unknown): string {
  if (typeof value === 'string') return value.replace(SPECIAL, escape);
  if (typeof value !== 'object') return JSON.stringify(value);
  if (Array.isArray(value)) return value.map((item) => `<item>${xmlOf(item)}</item>`).join('');
  const parts: string[] = [];
  for (const name in value) {
    const member = (value as Reply)[name];
    if (member === undefined) continue;
    const content = xmlOf(member);
    parts.push(content === '' ? `<${name}/>` : `<${name}>${content}</${name}>`);
  }
  return parts.join('');
}

const NAMESPACES: Record<Service, string> = {
  ec2: ` xmlns="http://ec2.amazonaws.com/doc/${VERSIONS.ec2}/"`,
  sts: ` xmlns="https://sts.amazonaws.com/doc/${VERSIONS.sts}/"`,
};

const documentOf = (root: string, namespace: string, content: Reply) =>
  `<?xml version="1.0" encoding="UTF-8"?>\n<${root}${namespace}>${xmlOf(content)}</${root}>`;

export function success(
  { service, action }: QueryRequest,
  reply: Reply,
  id: string,
): CloudResponse {
  const content =
    service === 'sts'
      ? { [`${action}Result`]: reply, ResponseMetadata: { RequestId: id } }
      : { requestId: id, ...reply };
  return { status: 200, body: documentOf(`${action}Response`, NAMESPACES[service], content) };
}

export function failure({ service }: QueryRequest, error: Ec2Error, id: string): CloudResponse {
  const { status, code: Code, message: Message } = error;
  const Type = status < 500 ? 'Sender' : 'Receiver';
  const body =
    service === 'sts'
      ? documentOf('ErrorResponse', NAMESPACES.sts, {
          Error: { Type, Code, Message },
          RequestId: id,
        })
      : documentOf('Response', '', { Errors: { Error: { Code, Message } }, RequestID: id });
  return { status, body };
}
