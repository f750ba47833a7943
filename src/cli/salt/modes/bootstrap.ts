import { profileResult } from '../../../app/api/salt-results.ts';
import { badInput } from '../../exit.ts';
import { refuseServer } from '../../settings.ts';
import { apply } from '../apply.ts';
import type { Invocation } from '../invocation.ts';

const SWITCH = /^(true|false)$/i;

/** `-b HOST [ID] [key=value...]`: deploys to a host that exists, with no provider or profile. */
export function bootstrap(invocation: Invocation): Promise<number> {
  const { common, flags, configuration } = invocation;
  refuseServer(flags, process.env, configuration.main);
  const [address, name = address, ...others] = common.names.filter((word) => !word.includes('='));
  if (name === undefined || others.length > 0) {
    throw badInput('-b takes a host, then optionally a minion id, then key=value.');
  }
  const settings = common.names.filter((word) => word.includes('=')).map(readSetting);
  const host = { ...Object.fromEntries(settings), ssh_host: address };
  return apply(
    { ...invocation, common: { ...common, names: [name] } },
    { request: { action: 'create', profile: 'saltify', host }, result: profileResult },
  );
}

function readSetting(word: string): [string, string | boolean] {
  const key = word.slice(0, word.indexOf('='));
  const value = word.slice(key.length + 1);
  return [key, SWITCH.test(value) ? value.toLowerCase() === 'true' : value];
}
