import type { App, ServerContext } from '../context.ts';
import { findHeldMap } from '../held-maps.ts';
import { planFor } from '../runs/plan-answer.ts';
import { refuseErrors } from '../runs/proposal.ts';
import { ByName } from '../../app/api/schemas/common.ts';
import { MapPlanBody } from '../../app/api/schemas/plan.ts';

export function planRoutes(app: App, context: ServerContext): void {
  const { engine } = context;

  app.get(
    '/v1/maps/:name/plan',
    {
      config: { role: 'read' },
      schema: {
        operationId: 'getMapPlan',
        summary: 'Show what a run of a map would do, and how its machines have drifted',
        params: ByName,
        response: { 200: MapPlanBody },
      },
    },
    async ({ params, caller }) => {
      const { configuration } = engine;
      const { path } = findHeldMap(configuration, params.name);
      const selection = configuration.readMap(path, { withPlaybooks: true });
      const { diagnostics } = selection;
      refuseErrors(diagnostics);

      const plan = await engine.planCreate(selection, { inspect: true });
      return { ...planFor(context, caller, plan), diagnostics };
    },
  );
}
