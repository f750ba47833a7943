import { z } from 'zod';
import type { ReconciledMap } from '../../client/types.ts';
import { describeMaps, switchReconciling } from '../../app/reconcile/control.ts';
import type { App, ServerContext } from '../context.ts';

const ReconciledMapBody = z
  .object({
    name: z.string(),
    declared_by: z
      .string()
      .nullable()
      .describe('The caller of a declared map, or null for a held one'),
    tearing_down: z.boolean().describe('Whether its passes destroy its machines'),
    paused: z.boolean(),
    state: z.enum([
      'ok',
      'drifted',
      'repairing',
      'waiting',
      'failing',
      'paused',
      'suspended',
      'unattended',
    ]),
    last_checked_at: z.string().nullable(),
    next_check_at: z.string().nullable(),
    last_run: z.string().nullable().describe('The id of the latest run that a pass started'),
    failures: z.int().describe('In a row: of passes, or else of the repairs of one machine'),
    error: z.string().nullable(),
    drifted: z.array(z.string()).describe('Machines that differ from the map, or have left it'),
    stopped: z.array(z.string()).describe('Machines that were stopped through cloudctl'),
    unowned: z.array(z.string()).describe('Machines that are left alone until they are adopted'),
    spared: z
      .array(z.string())
      .describe("Machines that bear a declared map's id, and cannot be shown to be its own"),
    rolling: z.array(z.string()).describe('Machines that a roll has yet to finish with'),
    healing: z.array(z.string()).describe('Machines that are being healed'),
    not_ready: z.array(z.string()).describe('Machines that are marked so, or fail their probes'),
    awaiting_window: z.array(z.string()).describe('Machines that go down once the window opens'),
    window_opens_at: z.string().nullable().describe('Set while the window is closed'),
    window_closes_at: z.string().nullable().describe('Set while the window is open'),
  })
  .meta({ id: 'ReconciledMap' }) satisfies z.ZodType<ReconciledMap>;

/** A declared map's name has two parts, and so can be longer than any other. */
const ByMapName = z.object({ name: z.string().min(1).max(512) });

const SWITCHES = [
  ['pause', 'Make no more passes over a map, on any daemon'],
  ['resume', 'Check a map now and from now on, and end any back-off'],
] as const;

export function reconcileRoutes(app: App, { log }: ServerContext): void {
  app.get(
    '/v1/reconcile',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'listReconciledMaps',
        summary: 'The maps that the daemon keeps true, and how each fares',
        response: { 200: z.object({ maps: z.array(ReconciledMapBody) }) },
      },
    },
    async ({ runtime: { backend, configuration, scope } }) => ({
      maps: await describeMaps(backend, configuration, scope),
    }),
  );

  for (const [action, summary] of SWITCHES) {
    app.post(
      `/v1/reconcile/:name/${action}`,
      {
        config: { role: 'provision', scoped: 'confined' },
        schema: {
          operationId: `${action}Reconciling`,
          summary,
          params: ByMapName,
          response: { 200: ReconciledMapBody },
        },
      },
      async ({ params: { name }, caller, runtime }) => {
        const map = await switchReconciling(runtime, name, action, caller.name);
        log.info({ map: name, caller: caller.name, action }, 'Switched the reconciling of a map.');
        return map;
      },
    );
  }
}
