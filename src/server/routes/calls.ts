/** These routes reach a driver outside any run: its catalogues, functions, own actions and console. */
import { z } from 'zod';
import { Name } from '../../app/api/schemas/common.ts';
import { ByMachine, PlaceQuery } from '../../app/api/schemas/machine.ts';
import type { CallOutcome } from '../../app/functions/call.ts';
import {
  callActionOn,
  callFunction,
  explainMissingAction,
  listCatalogue,
} from '../../app/functions/functions.ts';
import { cloudsInRegion } from '../../app/functions/region.ts';
import { readConsole } from '../../app/machines/access.ts';
import { findOne } from '../../app/machines/locate.ts';
import { onlyProviderNamed } from '../../app/providers.ts';
import { COMMON_ACTIONS } from '../../drivers/contract/functions.ts';
import { seeCallThrough } from '../calls.ts';
import type { App, ServerContext } from '../context.ts';
import { HttpProblem, statusOfFailure } from '../problem.ts';

const ProviderName = Name.describe('An alias, or ALIAS:DRIVER');
const RegionQuery = z.strictObject({
  location: Name.optional().describe("Takes the place of the provider's region, as -L does"),
});
const Arguments = z
  .record(z.string(), z.string())
  .default({})
  .describe('Each is text, as on the command line. One that names a file there is its text here');

const CallBody = z
  .object({
    result: z.unknown().describe("It has salt-cloud's shape"),
    warnings: z.array(z.string()),
  })
  .meta({ id: 'CallResult' });

/** A driver's own calls reach beyond any profile, and even one that reads gives free text of the whole account. */
const FOR_ADMINS = { role: 'admin', scoped: 'refused' } as const;

export function callRoutes(app: App, context: ServerContext): void {
  const { runtime } = context;

  async function openProvider(name: string, location: string | undefined) {
    const clouds = await cloudsInRegion(runtime.openClouds(), location);
    const refuse = (message: string) => new HttpProblem(409, message);
    return { clouds, provider: onlyProviderNamed(clouds.configuration.providers, name, refuse) };
  }

  function checkNotStopping(): void {
    if (context.stopping.aborted) throw new HttpProblem(503, 'The daemon is stopping.');
  }

  app.get(
    '/v1/providers/:name/catalogues/:kind',
    {
      config: { role: 'read', scoped: 'refused' },
      schema: {
        operationId: 'getCatalogue',
        summary: 'List the locations, images or sizes that a provider offers',
        params: z.object({ name: ProviderName, kind: z.enum(['locations', 'images', 'sizes']) }),
        querystring: RegionQuery,
        response: { 200: CallBody },
      },
    },
    async ({ params: { name, kind }, query }) => {
      const { clouds, provider } = await openProvider(name, query.location);
      return answer(await listCatalogue(clouds, provider, kind));
    },
  );

  app.post(
    '/v1/providers/:name/functions/:function',
    {
      config: FOR_ADMINS,
      schema: {
        operationId: 'callFunction',
        summary: "Call a function of a provider's driver",
        params: z.object({ name: ProviderName, function: Name }),
        querystring: RegionQuery,
        body: z.strictObject({ args: Arguments }).nullish(),
        response: { 200: CallBody },
      },
    },
    async ({ params, query, body, caller }) => {
      const name = params.function;
      const { clouds, provider } = await openProvider(params.name, query.location);
      checkNotStopping();

      const args = body?.args ?? {};
      const calling = callFunction(runtime.backend, clouds, provider, name, args, caller.name);
      const subject = { provider: provider.alias, function: name };
      return answer(await seeCallThrough(context, caller, subject, calling));
    },
  );

  app.post(
    '/v1/machines/:name/actions/:action',
    {
      config: FOR_ADMINS,
      schema: {
        operationId: 'callAction',
        summary: "Call one of a driver's own actions on a machine",
        params: ByMachine.extend({ action: Name }),
        querystring: PlaceQuery,
        body: z
          .strictObject({
            args: Arguments,
            no_hooks: z.boolean().optional().describe('Skip before_stop'),
            dry_run: z.boolean().optional().describe('Only check the role and the arguments'),
          })
          .nullish(),
        response: { 200: CallBody },
      },
    },
    async ({ params: { name, action }, query, body, caller }) => {
      const { args = {}, no_hooks: noHooks, dry_run: isDryRun } = body ?? {};
      if (COMMON_ACTIONS.includes(action)) {
        throw new HttpProblem(400, `Every driver has ${action}, so it has a route of its own.`);
      }
      const located = await findOne(runtime.openClouds(), name, query);
      const driver = located.clouds.definitionOf(located.provider.driver);
      const lack = await explainMissingAction(driver, action, args);
      if (lack !== undefined) throw new HttpProblem(422, lack, { kind: 'unknown-action' });
      if (isDryRun) return { result: null, warnings: [] };
      checkNotStopping();

      const options = { noHooks, requestedBy: caller.name };
      const calling = callActionOn(runtime.backend, located, action, args, options);
      const subject = { machine: located.machine.name, action };
      return answer(await seeCallThrough(context, caller, subject, calling));
    },
  );

  app.get(
    '/v1/machines/:name/console',
    {
      // A machine can print secrets that cloudctl does not know of.
      config: { role: 'provision', scoped: 'confined' },
      schema: {
        operationId: 'getMachineConsole',
        summary: "Read a machine's serial console",
        params: ByMachine,
        querystring: PlaceQuery,
        response: { 200: z.object({ text: z.string().describe('It has no control characters') }) },
      },
    },
    async ({ params: { name }, query, runtime: scoped }) => ({
      text: await readConsole(await findOne(scoped.openClouds(), name, query)),
    }),
  );
}

function answer(outcome: CallOutcome) {
  const { warnings } = outcome;
  if ('result' in outcome) return { result: outcome.result, warnings };
  const { kind, message } = outcome.failure;
  throw new HttpProblem(statusOfFailure(kind), message, { kind, warnings });
}
