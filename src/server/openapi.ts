import swagger from '@fastify/swagger';
import type { FastifyInstance } from 'fastify';
import { jsonSchemaTransform, jsonSchemaTransformObject } from 'fastify-type-provider-zod';
import { readManifest } from '../base/package.ts';
import { PROBLEM_TYPE } from './problem.ts';
import { ProblemBody } from '../app/api/schemas/common.ts';

const { version } = readManifest();

const PROBLEM_RESPONSE = {
  description: 'An RFC 9457 problem',
  content: { [PROBLEM_TYPE]: { schema: ProblemBody } },
};

/** Describes every route that is added afterwards. `x-role` and `x-scoped` say who may call it. */
export async function describeRoutes(app: FastifyInstance): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'cloudctl', version },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    },
    transform(document) {
      const { role, scoped } = document.route.config ?? {};
      const schema = {
        ...document.schema,
        'x-role': role,
        'x-scoped': scoped,
        security: role === 'public' ? [] : [{ token: [] }],
        response: { ...(document.schema?.response as object), default: PROBLEM_RESPONSE },
      };
      return jsonSchemaTransform({ ...document, schema });
    },
    transformObject: (document) => withoutInputTwins(jsonSchemaTransformObject(document)),
  });
}

/** Only responses have named schemas, but each gets a twin for requests, which generators would emit. */
function withoutInputTwins<Document extends object>(document: Document): Document {
  const { components } = document as { components: { schemas: object } };
  const kept = Object.entries(components.schemas).filter(([name]) => !name.endsWith('Input'));
  return { ...document, components: { ...components, schemas: Object.fromEntries(kept) } };
}
