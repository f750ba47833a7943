import type { HostConnection } from './inventory.ts';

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
