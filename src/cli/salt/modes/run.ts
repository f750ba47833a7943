/** The modes that start a run: `-m`, `-p`, `-d` and `-b`. Each translates its flags into a request. */
import { destroyResult, mapResult, profileResult } from '../../../app/api/salt-results.ts';
import { badInput } from '../../exit.ts';
import { planFieldsOf } from '../../plan-flags.ts';
import { destroyPlanText, mapPlanText } from '../../render/plan-text.ts';
import { refuseServer } from '../../settings.ts';
import { apply } from '../apply.ts';
import type { Invocation } from '../invocation.ts';

const SWITCH = /^(true|false)$/i;

export function createFromMap(invocation: Invocation, map: string): Promise<number> {
  const { flags, names } = invocation;
  const { hard, playbooks } = flags;
  return apply(invocation, {
    request: { action: 'create', map_file: map, hard, playbooks, ...planFieldsOf(flags, names) },
    planText: mapPlanText,
    result: mapResult,
  });
}

export function createFromProfile(invocation: Invocation, profile: string): Promise<number> {
  return apply(invocation, { request: { action: 'create', profile }, result: profileResult });
}

export function destroy(invocation: Invocation): Promise<number> {
  const { map, profile, releaseAddresses, maxDestroy } = invocation.flags;
  return apply(invocation, {
    request: {
      action: 'destroy',
      release_addresses: releaseAddresses,
      max_destroy: maxDestroy,
      ...(map === undefined ? { profile } : { map_file: map }),
    },
    planText: destroyPlanText,
    nothingFound: 'No machines were found to be destroyed\n',
    result: destroyResult,
  });
}

/** `-b HOST [ID] [key=value...]` deploys to a host that exists, with no provider or profile. */
export function bootstrap(invocation: Invocation): Promise<number> {
  const { names: words, flags, configuration } = invocation;
  refuseServer(flags, process.env, configuration.main);
  const [address, name = address, ...others] = words.filter((word) => !word.includes('='));
  if (name === undefined || others.length > 0) {
    throw badInput('-b takes a host, then optionally a minion id, then key=value.');
  }
  const settings = words.filter((word) => word.includes('=')).map(readSetting);
  const host = { ...Object.fromEntries(settings), ssh_host: address };
  return apply(
    { ...invocation, names: [name] },
    { request: { action: 'create', profile: 'saltify', host }, result: profileResult },
  );
}

function readSetting(word: string): [string, string | boolean] {
  const key = word.slice(0, word.indexOf('='));
  const value = word.slice(key.length + 1);
  return [key, SWITCH.test(value) ? value.toLowerCase() === 'true' : value];
}
