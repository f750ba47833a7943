import { z } from 'zod';
import { readLog } from '../../app/runs/logs.ts';
import type { App } from '../context.ts';
import { HttpProblem } from '../problem.ts';
import { ByName } from '../../app/api/schemas/common.ts';

const LogQuery = z.strictObject({
  run: z.string().min(1).max(64).optional().describe('By default the newest that has output'),
  from: z.coerce.number().int().min(0).optional().describe('The "next" of the page before'),
});

const LogBody = z.object({
  run: z.string(),
  text: z.string(),
  next: z.int().describe('Pass it as "from", with "run", to read on'),
  finished: z.boolean().describe('Nothing more will be added'),
});

export function logRoutes(app: App): void {
  app.get(
    '/v1/machines/:name/logs',
    {
      // A script can print secrets that cloudctl does not know of.
      config: { role: 'provision', scoped: 'confined' },
      schema: {
        operationId: 'getMachineLogs',
        summary:
          "The output of a machine's deploy and hooks, or with the name playbook:NAME of a playbook",
        params: ByName,
        querystring: LogQuery,
        response: { 200: LogBody },
      },
    },
    async ({ params: { name }, query, runtime }) => {
      const page = await readLog(runtime.backend, name, query, runtime.scope);
      if (!page)
        throw new HttpProblem(404, `No kept run has deployed "${name}" or run a hook for it.`);
      return page;
    },
  );
}
