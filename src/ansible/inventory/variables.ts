import { routeOfDeploy } from '../../config/machine/route.ts';
import type { SshRoute } from '../../config/model/deploy.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { REDACTED } from '../../base/secrets.ts';
import { factsOf } from '../../plan/facts.ts';
import type { HostConnection, Variables } from './inventory.ts';
import { asLiteral, asPlain, couldBeTemplate, Literal } from './literal.ts';
import type { Member } from './members.ts';

export function routeOf({ settings, machine }: Member): SshRoute {
  const route = settings?.deployment ? routeOfDeploy(settings.deployment) : settings?.route;
  const user = route?.otherUsers?.find(({ username }) => username === machine.sshUser);
  return { interface: 'public', ...route, ...user };
}

export function hostFactsOf({ machine, target, settings }: Member): Variables {
  return withoutUnknown({
    ...factsOf(machine),
    provider: target.provider,
    driver: target.driver,
    profile: settings?.profile ?? machine.profile,
    map_id: machine.mapId,
  });
}

/** The metadata of a redacted machine, without the entries that held a secret. */
export function metadataOf({ extra }: Machine): Variables {
  const { items } = (extra.metadata ?? {}) as { items?: unknown };
  const entries = (Array.isArray(items) ? items : []).flatMap((item) => {
    const { key, value = '' } = (item ?? {}) as { key?: unknown; value?: unknown };
    const isRedacted = typeof value === 'string' && value.includes(REDACTED);
    return typeof key !== 'string' || isRedacted ? [] : [[key, value]];
  });
  return Object.fromEntries(entries);
}

/** What every host has, before `host_vars` and `compose`. */
export function standardVariables(facts: Variables, route: SshRoute, address?: string): Variables {
  const { gateway } = route;
  const prefixed = Object.entries(facts).map(([name, value]) => [`cloudctl_${name}`, value]);
  const variables = withoutUnknown({
    ansible_host: address,
    ansible_user: route.username,
    ansible_port: route.port,
    ansible_ssh_private_key_file: route.keyFile,
    ansible_ssh_common_args:
      gateway && `-o ${shellWord(`ProxyCommand=${proxyCommandOf(gateway)}`)}`,
    ip: facts.private_ip,
    ip6: facts.ipv6,
    ...Object.fromEntries(prefixed),
  });
  return asLiteral(variables) as Variables;
}

/** Other nodes dial the address that a node binds, unless the files say otherwise. */
export function withAccessAddresses(variables: Variables): Variables {
  const { ip, ip6, access_ip = ip, access_ip6 = ip6 } = variables;
  return Object.assign({}, variables, withoutUnknown({ access_ip, access_ip6 }));
}

/** Mitogen 0.3.3 cannot connect with text that is marked as unsafe, so inert text loses its mark. */
export function withPlainConnection(variables: Variables): Variables {
  const entries = Object.entries(variables).map(([name, value]) => {
    const isInert = value instanceof Literal && !couldBeTemplate(value.text);
    return [name, name.startsWith('ansible_') && isInert ? value.text : value];
  });
  return Object.fromEntries(entries);
}

export function connectionOf(variables: Variables, route: SshRoute): HostConnection {
  const textOf = (name: string) => {
    const value = asPlain(variables[name]);
    return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
  };
  const port = textOf('ansible_port');
  return {
    address: textOf('ansible_host'),
    port: port === undefined ? undefined : Number(port),
    username: textOf('ansible_user'),
    keyFile: textOf('ansible_ssh_private_key_file'),
    gateway: route.gateway,
    sudo: route.sudo,
    knownHostsFile: route.knownHostsFile,
  };
}

/** Ansible takes a null for a defined value. */
function withoutUnknown(variables: Variables): Variables {
  return Object.fromEntries(Object.entries(variables).filter(([, value]) => value !== undefined));
}

type Gateway = NonNullable<HostConnection['gateway']>;

/** Quotes text as one word for a POSIX shell, and for Python's `shlex`. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Unlike ProxyJump, a ProxyCommand can name the jump host's own key. */
export function proxyCommandOf({ host, port, username, keyFile }: Gateway): string {
  const words = [
    ...(keyFile === undefined ? [] : ['-i', keyFile]),
    ...(port === undefined ? [] : ['-p', String(port)]),
    ...(username === undefined ? [] : ['-l', username]),
    '--',
    host,
  ];
  return `ssh -W '[%h]:%p' ${words.map(shellWord).join(' ').replaceAll('%', '%%')}`;
}
