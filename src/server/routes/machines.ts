import { z } from 'zod';
import type { PowerAction } from '../../drivers/contract/driver.ts';
import { checkMaySkipHooks } from '../auth/guard.ts';
import type { App, ServerContext } from '../context.ts';
import {
  findOne,
  locatedView,
  locateMachines,
  describeAddresses,
} from '../../app/machines/locate.ts';
import { actOnMachine } from '../power.ts';
import { HttpProblem, statusOfFailure } from '../problem.ts';
import { answerStarted, KeyHeader, STARTED, WaitQuery } from '../runs/answers.ts';
import { Name, Switch } from '../../app/api/schemas/common.ts';
import {
  ByMachine,
  PlaceQuery,
  MachineBody,
  MachineListBody,
  AddressListBody,
} from '../../app/api/schemas/machine.ts';

const ListQuery = PlaceQuery.extend({
  addresses_of: z
    .string()
    .optional()
    .describe('Names or ids, joined by commas. No other machine is asked for its addresses'),
});

const HookQuery = z.strictObject({
  no_hooks: Switch.optional().describe('Skip before_stop. For admins'),
});

const POWER_QUERIES = {
  start: PlaceQuery,
  stop: PlaceQuery.extend({
    ...HookQuery.shape,
    discard_local_ssd: Switch.optional().describe('Agree to lose what lost_on_stop lists'),
  }),
  reboot: PlaceQuery.extend(HookQuery.shape),
};

const POWER_SUMMARIES: [PowerAction, string][] = [
  ['start', 'Start a machine, and answer when it runs'],
  ['stop', 'Stop a machine, and answer when it has stopped'],
  ['reboot', 'Reset a machine, without a shutdown'],
];

export function machineRoutes(app: App, context: ServerContext): void {
  const { runs } = context;

  app.get(
    '/v1/machines',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'listMachines',
        summary: 'List what the clouds have now',
        querystring: ListQuery,
        response: { 200: MachineListBody },
      },
    },
    async ({ query: { addresses_of: names, ...place }, runtime }) => {
      const query = { ...place, addressesOf: names?.split(',') };
      const { machines, problems } = await locateMachines(runtime.openClouds(), query);
      return { machines: machines.map(locatedView), problems };
    },
  );

  app.get(
    '/v1/machines/:name',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'getMachine',
        summary: 'Show a machine',
        params: ByMachine,
        querystring: PlaceQuery,
        response: { 200: MachineBody },
      },
    },
    async ({ params, query, runtime }) =>
      locatedView(await findOne(runtime.openClouds(), params.name, query)),
  );

  app.delete(
    '/v1/machines/:name',
    {
      config: { role: 'provision', scoped: 'confined' },
      schema: {
        operationId: 'destroyMachine',
        summary: 'Start a run that destroys a machine',
        headers: KeyHeader,
        params: ByMachine,
        querystring: PlaceQuery.extend({
          ...WaitQuery.shape,
          ...HookQuery.shape,
          release_addresses: Switch.optional(),
        }),
        response: STARTED,
      },
    },
    async ({ params: { name }, query, headers, caller }, reply) => {
      const { provider, location, release_addresses: releaseAddresses, no_hooks: noHooks } = query;
      const removal = { name, provider, location, releaseAddresses, noHooks };
      const started = await runs.remove(removal, caller, headers['idempotency-key']);
      return answerStarted(context, reply, started, query.wait);
    },
  );

  for (const [action, summary] of POWER_SUMMARIES) {
    app.post(
      `/v1/machines/:name/${action}`,
      {
        config: { role: 'provision', scoped: 'confined' },
        schema: {
          operationId: `${action}Machine`,
          summary,
          params: ByMachine,
          querystring: POWER_QUERIES[action],
          response: { 200: MachineBody },
        },
      },
      async ({ params: { name }, query, caller, runtime }) => {
        const noHooks = 'no_hooks' in query && query.no_hooks === true;
        const mayDiscard = 'discard_local_ssd' in query && query.discard_local_ssd === true;
        checkMaySkipHooks(caller, noHooks);
        const located = await findOne(runtime.openClouds(), name, query);
        if (context.stopping.aborted) throw new HttpProblem(503, 'The daemon is stopping.');
        const outcome = await actOnMachine(context, caller, located, action, {
          noHooks,
          mayDiscard,
        });
        if ('failure' in outcome) {
          const { kind, message } = outcome.failure;
          const detail = [...outcome.warnings, message].join('\n');
          throw new HttpProblem(statusOfFailure(kind), `${name}: ${detail}`, { kind });
        }
        const machine = { ...outcome.machine, image: located.machine.image };
        const { warnings, result } = outcome;
        const own = result !== true && { salt_result: result };
        return { ...locatedView({ ...located, machine }), warnings, ...own };
      },
    );
  }

  app.get(
    '/v1/addresses',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'listAddresses',
        summary: 'List reserved addresses, whoever made them',
        querystring: z.strictObject({ provider: Name.optional() }),
        response: { 200: AddressListBody },
      },
    },
    ({ query, runtime }) => describeAddresses(runtime.openClouds(), query.provider),
  );
}
