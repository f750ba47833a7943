import type { GuestWriter } from '../guest-writer.ts';
import type { SettingsReader } from '../../../config/model/dialect.ts';
import { DriverError } from '../../contract/errors.ts';
import { ArgumentError, type ActionContext, type Callable } from '../../contract/functions.ts';
import type { ProxmoxDriver } from '../driver.ts';
import { DISK_KEY, type Guest, type GuestConfig } from '../guest.ts';
import { IDENTIFYING_PARAMETERS, REFUSED_PARAMETERS, SCHEMAS } from '../keys/schema.ts';
import { asFlagIfOne, plainSshKeys, splitTags, TAG, TAG_RULE } from '../keys/values.ts';
import { withMark } from '../marks.ts';
import type { ApiParameters } from '../settings.ts';

const OF_BOTH = ['description', 'tags'];
const KNOWN = new Set([...SCHEMAS.qemu.config, ...SCHEMAS.lxc.config, ...OF_BOTH]);
const VERBATIM = ['cipassword', 'description', 'tags'];

/** Writes API parameters to a guest's config. It keeps the guest's name and its mark. */
export const reconfigure: Callable<ActionContext<ProxmoxDriver>> = {
  parameters: {},
  takesOthers: true,
  check(args, suggest) {
    const given = Object.entries(args as ApiParameters);
    if (given.length === 0) throw new ArgumentError('Give a setting, such as memory=2048.');
    const faults = given.flatMap(([name, value]) => faultOf(name, value, suggest) ?? []);
    if (faults.length > 0) throw new ArgumentError(faults.join(' '));
  },
  async run(args, context) {
    let before: GuestConfig | undefined;
    await onGuest(context, (writer) =>
      writer.configure((guest) => {
        before ??= guest.config;
        return changesFor(guest, args as ApiParameters, before);
      }, true),
    );
    return { success: true, action: 'reconfigure' };
  },
};

function faultOf(
  name: string,
  value: string,
  suggest: SettingsReader['suggest'],
): string | undefined {
  if (name === 'name' || name === 'hostname') {
    return `"${name}" cannot be changed, since a machine is known by its name.`;
  }
  const reason = REFUSED_PARAMETERS.get(name);
  if (reason) return `"${name}" cannot be used. ${reason}.`;
  if (!KNOWN.has(name)) return `A guest has no setting "${name}".${suggest(name, KNOWN)}`;
  if (name === 'delete' && splitTags(value).some((one) => IDENTIFYING_PARAMETERS.includes(one))) {
    return '"delete" cannot remove a guest\'s name or description.';
  }
  const isBadTag = name === 'tags' && !splitTags(value).every((tag) => TAG.test(tag));
  return isBadTag ? `"tags" may hold only ${TAG_RULE}.` : undefined;
}

/** `before` is the config ahead of the first attempt, whose reply may have been lost. */
function changesFor(guest: Guest, args: ApiParameters, before: GuestConfig) {
  const { type, config, mark } = guest;
  const changes: ApiParameters = {};
  for (const [name, text] of Object.entries(args)) {
    if (!SCHEMAS[type].config.has(name) && !OF_BOTH.includes(name)) {
      throw new DriverError('invalid', `A ${type} guest has no setting "${name}".`);
    }
    // Sent again, `scsi1=local:10` would make a second disk.
    if (DISK_KEY.test(name) && config[name] !== before[name]) continue;
    changes[name] = VERBATIM.includes(name) ? text : asFlagIfOne(text);
  }
  const { sshkeys, description } = changes;
  if (sshkeys !== undefined) changes.sshkeys = encodeURIComponent(plainSshKeys(sshkeys));
  if (description !== undefined && mark) changes.description = withMark(description, mark);
  return Object.keys(changes).length > 0 ? changes : undefined;
}

/** Repeats `work` until its outcome is known. It resolves to false if the guest is gone. */
function onGuest(
  context: ActionContext<ProxmoxDriver>,
  work: (writer: GuestWriter) => Promise<boolean>,
): Promise<void> {
  const { driver, machine } = context;
  return context.write((attempt) =>
    driver.change(machine, attempt, 'change', async (writer) => {
      if (writer && (await work(writer))) return;
      throw new DriverError('not-found', `No guest is named ${machine.name} any more.`);
    }),
  );
}

/** Asks the guest's system to power off, where `stop` cuts the power. */
export const shutdown: Callable<ActionContext<ProxmoxDriver>> = {
  parameters: {
    timeout: {
      expected: 'a whole number of seconds',
      required: false,
      read: (text) => (/^\d+$/.test(text) ? text : undefined),
    },
    forceStop: {
      expected: 'true or false',
      required: false,
      read: (text) => /^[01]$/.exec(asFlagIfOne(text))?.[0],
    },
  },
  async run(args, context) {
    const params = args as Record<string, string>;
    await onGuest(context, (writer) => writer.shutDown(params));
    return { success: true, state: 'stopped', action: 'shutdown' };
  },
};
