import { hostname, userInfo } from 'node:os';

const PLAIN_NAME = /^[^\s\p{C}]{1,64}$/u;

/**
 * Names whoever runs this process: `ann@host`, or under sudo `ann@host (as root)`. Anybody can set
 * SUDO_USER, so it never hides the account that really acts.
 */
export function localCaller(): string {
  const account = accountName();
  const { SUDO_USER: sudoer = '' } = process.env;
  const isSudo = PLAIN_NAME.test(sudoer) && sudoer !== account;
  return isSudo ? `${sudoer}@${hostname()} (as ${account})` : `${account}@${hostname()}`;
}

function accountName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a user id that has no name.
    return String(process.getuid?.() ?? 'unknown');
  }
}
