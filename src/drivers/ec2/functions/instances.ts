/** The actions that read or switch one setting of an instance. */
import { matching } from '../../kit/parameters.ts';
import type { Instance } from '../api/sdk.ts';
import { readConsole } from '../console.ts';
import { MACHINE_NAME } from '../keys/tags.ts';
import { MARKS, NAME_TAG } from '../marks.ts';
import { isMissing } from '../probe.ts';
import { markVolumes } from '../volumes/marking.ts';
import { wireShape } from '../wire-shape.ts';
import { defineAction, type OnMachine } from './calls.ts';

async function isProtected({ region, machine }: OnMachine): Promise<boolean> {
  const query = { InstanceId: machine.id, Attribute: 'disableApiTermination' } as const;
  const { DisableApiTermination } = await region.read('DescribeInstanceAttribute', query);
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
      await region.until(`the protection of ${machine.id}`, () =>
        isProtected(context).then(
          (isOn) => isOn === Value,
          (error: unknown) => (isMissing(error) ? false : Promise.reject(error)),
        ),
      );
      return String(Value);
    },
  });

const monitoringOf = ({ Monitoring = {} }: Instance) => wireShape(Monitoring, {});

const monitoring = (action: 'MonitorInstances' | 'UnmonitorInstances', state: string) =>
  defineAction({
    parameters: {},
    async run(_args, context) {
      const { driver, region, machine } = context;
      await context.write(async (write) => {
        await region.write(action, { InstanceIds: [machine.id] }, write, { retryIf: isMissing });
      });
      const isDone = ({ Monitoring }: Instance) => Monitoring?.State === state;
      return monitoringOf(await driver.instances.until(machine, isDone, `monitoring ${state}`));
    },
  });

const rename = defineAction({
  parameters: { newname: matching(MACHINE_NAME.advice, MACHINE_NAME.pattern) },
  async run({ newname }, context) {
    const { driver, machine } = context;
    // The map would otherwise take it for one that it no longer names, and prune it.
    const changes = { [NAME_TAG]: newname, [MARKS.map]: null };
    await context.write(async (write) => {
      const renamed = await driver.instances.setTags(machine, changes, write);
      context.leave(`It is now named ${newname}.`);
      await markVolumes(driver.resources, driver.instances.machineOf(renamed), write, machine.name);
    });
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
    run: async (_args, { driver, machine }) => monitoringOf(await driver.instances.fresh(machine)),
  }),
  enable_detailed_monitoring: monitoring('MonitorInstances', 'enabled'),
  disable_detailed_monitoring: monitoring('UnmonitorInstances', 'disabled'),

  get_console_output: defineAction({
    parameters: {},
    readsOnly: true,
    async run(_args, { region, machine }) {
      const { text, at } = await readConsole(region, machine.id);
      return { instanceId: machine.id, timestamp: at?.toISOString() ?? null, output_decoded: text };
    },
  }),

  rename: { ...rename, newNameIn: (args: Record<string, unknown>) => String(args['newname']) },
};
