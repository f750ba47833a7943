/** The actions that read or switch one setting of an instance. */
import type { Machine } from '../../contract/driver.ts';
import { matching } from '../../kit/parameters.ts';
import { isMissing } from '../api/failures.ts';
import type { Instance } from '../api/sdk.ts';
import { readConsole } from '../instances/console.ts';
import { MACHINE_NAME } from '../keys/tags.ts';
import { MARKS, NAME_TAG, type TagChanges } from '../tags/marks.ts';
import { markVolumes } from '../volumes/marking.ts';
import { wireShape } from '../api/wire-shape.ts';
import { aboutMachine, defineAction, written, type OnMachine } from './calls.ts';

async function isProtected(context: OnMachine): Promise<boolean> {
  const { region, machine } = context;
  const query = { InstanceId: machine.id, Attribute: 'disableApiTermination' } as const;
  const { DisableApiTermination } = await aboutMachine(context, () =>
    region.read('DescribeInstanceAttribute', query),
  );
  return DisableApiTermination?.Value === true;
}

const protecting = (Value: boolean) =>
  defineAction({
    parameters: {},
    async run(_args, context) {
      const { region, machine } = context;
      const request = { InstanceId: machine.id, DisableApiTermination: { Value } };
      await context.write(async (write) => {
        await region.write('ModifyInstanceAttribute', request, write, { retryIf: isMissing });
      });
      const isShown = async () => (await isProtected(context)) === Value;
      await region.until(`the protection of ${machine.id}`, isShown);
      return String(Value);
    },
  });

const monitoringOf = ({ Monitoring = {} }: Instance) => wireShape(Monitoring, {});

const monitoring = (action: 'MonitorInstances' | 'UnmonitorInstances', states: string[]) =>
  defineAction({
    parameters: {},
    async run(_args, context) {
      const { driver, region, machine } = context;
      await context.write(async (write) => {
        await region.write(action, { InstanceIds: [machine.id] }, write, { retryIf: isMissing });
      });
      const isDone = ({ Monitoring }: Instance) => states.includes(Monitoring?.State ?? '');
      const what = `having monitoring ${states.join(' or ')}`;
      return monitoringOf(await driver.instances.until(machine, isDone, what, ['extra']));
    },
  });

const RENAMED: (keyof Machine)[] = ['name', 'mapId', 'labels', 'extra'];

const rename = defineAction({
  parameters: { newname: matching(MACHINE_NAME.advice, MACHINE_NAME.pattern) },
  async run({ newname }, context) {
    const { driver, machine } = context;
    const tag = (changes: TagChanges) =>
      written(context, (write) => driver.instances.setTags(machine, changes, write, RENAMED));
    // It leaves first, since its map would prune it under a name that the map does not have.
    if (machine.mapId !== undefined) {
      await tag({ [MARKS.map]: null });
      context.leave(`It has left the map ${machine.mapId}, and "cloudctl adopt" takes it back.`);
    }
    const renamed = driver.instances.machineOf(await tag({ [NAME_TAG]: newname }));
    context.leave(`It is now named ${newname}.`);
    await context.write((write) => markVolumes(driver.resources, renamed, write, machine.name));
    return true;
  },
});

export const instanceActions = {
  show_term_protect: defineAction({
    parameters: {},
    readsOnly: true,
    run: async (_args, context) => String(await isProtected(context)),
  }),
  enable_term_protect: protecting(true),
  disable_term_protect: protecting(false),

  show_detailed_monitoring: defineAction({
    parameters: {},
    readsOnly: true,
    run: async (_args, { driver, machine }) => monitoringOf(await driver.instances.of(machine)),
  }),
  enable_detailed_monitoring: monitoring('MonitorInstances', ['enabled', 'pending']),
  disable_detailed_monitoring: monitoring('UnmonitorInstances', ['disabled', 'disabling']),

  get_console_output: defineAction({
    parameters: {},
    readsOnly: true,
    async run(_args, context) {
      const { region, machine } = context;
      const { text, at } = await aboutMachine(context, () => readConsole(region, machine.id));
      return { instanceId: machine.id, timestamp: at?.toISOString() ?? null, output_decoded: text };
    },
  }),

  rename: { ...rename, newNameIn: (args: Record<string, unknown>) => String(args['newname']) },
};
