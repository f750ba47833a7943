import { isIPv6 } from 'node:net';
import { ArgumentError } from '../../contract/functions.ts';
import { lastSegment } from '../paths.ts';
import { lifecycleOf } from './lifecycle.ts';
import {
  FLAG,
  integer,
  listOf,
  matching,
  oneOf,
  optional,
  parameter,
  TEXT,
  withDefault,
} from '../../kit/parameters.ts';
import { CIDR, IP, NAME, PORT, PORT_RANGE } from './parameters.ts';
import type { Items, Project } from './project.ts';
import { named, pick, shape } from './shapes.ts';

const networkPath = (project: Project, name: string) =>
  project.pathOf({ collection: 'networks', name });

function modeOf({ autoCreateSubnetworks }: Items['networks']): string {
  if (typeof autoCreateSubnetworks !== 'boolean') return 'legacy';
  return autoCreateSubnetworks ? 'auto' : 'custom';
}

const networks = lifecycleOf({
  noun: 'network',
  collection: 'networks',
  events: 'net',
  parameters: {
    mode: withDefault(oneOf('legacy', 'auto', 'custom'), 'auto'),
    cidr: optional(CIDR),
    internal_ipv6: optional(FLAG),
    description: optional(TEXT),
  },
  announced: ['mode'],
  check({ mode, cidr, internal_ipv6 }) {
    if (internal_ipv6 && mode !== 'custom') {
      throw new ArgumentError('Only a network with mode=custom takes "internal_ipv6".');
    }
    if (mode === 'legacy' || cidr) {
      throw new ArgumentError(
        'GCE no longer makes legacy networks, and only they have a "cidr". Give mode=auto, or give mode=custom and then the range to create_subnetwork.',
      );
    }
  },
  body: ({ mode, internal_ipv6, description }) => ({
    description,
    autoCreateSubnetworks: mode === 'auto',
    enableUlaInternalIpv6: internal_ipv6,
  }),
  view: (network) =>
    shape(
      network,
      { cidr: network.IPv4Range, mode: modeOf(network), subnetworks: network.subnetworks ?? [] },
      {
        ...pick(
          network,
          'gatewayIPv4',
          'IPv4Range',
          'autoCreateSubnetworks',
          'subnetworks',
          'routingConfig',
        ),
        mode: modeOf(network),
      },
    ),
});

const subnetworks = lifecycleOf({
  noun: 'subnetwork',
  collection: 'subnetworks',
  events: 'subnet',
  isRegional: true,
  parameters: {
    network: NAME,
    cidr: CIDR,
    ipv6: optional(oneOf('external', 'internal')),
    description: optional(TEXT),
  },
  body: ({ network, cidr, ipv6, description }, project) => ({
    network: networkPath(project, network),
    ipCidrRange: cidr,
    ...(ipv6 && { stackType: 'IPV4_IPV6', ipv6AccessType: ipv6.toUpperCase() }),
    description,
  }),
  view: (subnet) =>
    shape(
      subnet,
      { cidr: subnet.ipCidrRange, network: named(subnet.network), region: named(subnet.region) },
      {
        ...pick(
          subnet,
          'gatewayAddress',
          'ipCidrRange',
          'network',
          'region',
          'privateIpGoogleAccess',
          'secondaryIpRanges',
        ),
        ...(subnet.ipv6AccessType &&
          pick(subnet, 'stackType', 'ipv6AccessType', 'externalIpv6Prefix', 'internalIpv6Prefix')),
      },
    ),
});

const PERMIT = parameter('PROTOCOL or PROTOCOL:PORTS', (text, literal) => {
  const [, protocol, ports] = /^(tcp|udp|icmp)(?::(.*))?$/.exec(text.toLowerCase()) ?? [];
  if (!protocol) return undefined;
  if (ports === undefined) return { protocol };
  return protocol !== 'icmp' && PORT_RANGE.read(ports, literal) ? { protocol, ports } : undefined;
});

const isIpv6Range = (text: string) => isIPv6(text.replace(/\/(?:\d\d?|1[01]\d|12[0-8])$/, ''));

const SOURCE = parameter('a range or an address', (text, literal) =>
  isIpv6Range(text) ? text : (CIDR.read(text, literal) ?? IP.read(text, literal)),
);

/** Returns one entry for each protocol. A protocol that is named without ports has all of them. */
function allowedBy(permits: { protocol: string; ports?: string }[]): Items['firewalls']['allowed'] {
  return [...new Set(permits.map(({ protocol }) => protocol))].map((IPProtocol) => {
    const ports = permits.filter(({ protocol }) => protocol === IPProtocol).map((one) => one.ports);
    return ports.every((one) => one !== undefined) ? { IPProtocol, ports } : { IPProtocol };
  });
}

const firewalls = lifecycleOf({
  noun: 'fwrule',
  collection: 'firewalls',
  events: 'firewall',
  parameters: {
    allow: listOf(PERMIT, 'entries such as tcp:80, udp:8000-9000 or icmp'),
    network: withDefault(NAME, 'default'),
    src_range: optional(listOf(SOURCE, 'IP ranges')),
    src_tags: optional(listOf(NAME, 'tags')),
    dst_tags: optional(listOf(NAME, 'tags')),
  },
  announced: ['network'],
  check({ src_range = [] }) {
    if (src_range.some(isIpv6Range) && !src_range.every(isIpv6Range)) {
      throw new ArgumentError('A rule takes IPv4 or IPv6 ranges, not both. Make one for each.');
    }
  },
  body: ({ allow, network, src_range, src_tags, dst_tags }, project) => ({
    network: networkPath(project, network),
    direction: 'INGRESS',
    priority: 1000,
    allowed: allowedBy(allow),
    // Sources add up, so a default range beside tags would let the whole internet in.
    sourceRanges: src_range ?? (src_tags ? undefined : ['0.0.0.0/0']),
    sourceTags: src_tags,
    targetTags: dst_tags,
  }),
  view: (rule) =>
    shape(
      rule,
      {
        network: named(rule.network),
        ...pick(rule, 'allowed', 'denied', 'direction', 'priority'),
        source_ranges: rule.sourceRanges,
        source_tags: rule.sourceTags,
        source_service_accounts: rule.sourceServiceAccounts,
        target_tags: rule.targetTags,
        target_service_accounts: rule.targetServiceAccounts,
        target_ranges: rule.destinationRanges,
      },
      { network_name: lastSegment(rule.network ?? '') },
    ),
});

const SECONDS = withDefault(integer(1, 300), '5');
const THRESHOLD = withDefault(integer(1, 10), '2');

const healthChecks = lifecycleOf({
  noun: 'hc',
  collection: 'httpHealthChecks',
  events: 'healthcheck',
  parameters: {
    host: optional(TEXT),
    path: withDefault(matching('a path that starts with /', /^\/\S*$/), '/'),
    port: withDefault(PORT, '80'),
    interval: SECONDS,
    timeout: SECONDS,
    unhealthy_threshold: THRESHOLD,
    healthy_threshold: THRESHOLD,
  },
  check({ interval, timeout }) {
    if (timeout > interval) {
      throw new ArgumentError(`"timeout" (${timeout}) must not exceed "interval" (${interval}).`);
    }
  },
  body: (args) => ({
    host: args.host,
    requestPath: args.path,
    port: args.port,
    checkIntervalSec: args.interval,
    timeoutSec: args.timeout,
    unhealthyThreshold: args.unhealthy_threshold,
    healthyThreshold: args.healthy_threshold,
  }),
  view: (check) =>
    shape(
      check,
      {
        path: check.requestPath,
        port: check.port,
        interval: check.checkIntervalSec,
        timeout: check.timeoutSec,
        unhealthy_threshold: check.unhealthyThreshold,
        healthy_threshold: check.healthyThreshold,
      },
      { host: check.host },
    ),
});

export const networkFunctions = { ...networks, ...subnetworks, ...firewalls, ...healthChecks };
