import { AuditPageBody, AuditQueryString } from '../../app/api/schemas/audit.ts';
import { readAudit } from '../../app/audit/read.ts';
import type { App, ServerContext } from '../context.ts';

export function auditRoutes(app: App, { runtime }: ServerContext): void {
  app.get(
    '/v1/audit',
    {
      config: { role: 'read', scoped: 'confined' },
      schema: {
        operationId: 'listAuditEntries',
        summary: 'List writes to clouds, token changes and refusals, newest first',
        querystring: AuditQueryString,
        response: { 200: AuditPageBody },
      },
    },
    ({ query, caller }) => readAudit(runtime, query, caller),
  );
}
