import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { Refusals, type Refusal } from '../../app/audit/refusals.ts';
import { Name } from '../../app/api/schemas/common.ts';
import { hideSecrets, REDACTED } from '../../base/secrets.ts';
import type { ServerContext } from '../context.ts';
import { pathOf } from '../errors.ts';
import { problemOf, type HttpProblem } from '../problem.ts';
import { tokenOf } from './guard.ts';

const KINDS: Record<number, string> = { 401: 'unauthenticated', 403: 'forbidden', 404: 'missing' };
const TOKEN = /cloudctl_[\da-f]{12}_[\da-f]+/g;
const LONGEST_TEXT = 300;
const MOST_NAMES = 20;

const WithNames = z.object({ names: z.array(Name) });
const Params = z.object({ name: Name.optional(), id: Name.optional() });

/** Every refusal is thrown, so this one hook brings those of all routes into the audit trail. */
export function recordRefusals(app: FastifyInstance, { runtime, log }: ServerContext): void {
  const refusals = new Refusals(runtime.backend.store, (err) =>
    log.warn({ err }, 'A refusal could not be added to the audit trail.'),
  );
  app.addHook('onError', async (request, _reply, error) => {
    const problem = problemOf(error);
    if (!problem || !isRefusal(request, problem)) return;
    await refusals.record(describe(request, problem, runtime.configuration.listSecrets()));
  });
  app.addHook('onClose', () => refusals.save());
}

/** A token that tries to change what is outside its scope is told that there is no such thing. */
function isRefusal({ caller, method, is404 }: FastifyRequest, { status }: HttpProblem): boolean {
  if (status === 401 || status === 403) return true;
  return status === 404 && !is404 && caller?.scope !== undefined && !/^(?:GET|HEAD)$/.test(method);
}

function describe(request: FastifyRequest, problem: HttpProblem, secrets: string[]): Refusal {
  const { caller, method, ip: address, routeOptions } = request;
  const { url: route = 'an unknown path' } = routeOptions;
  const kind = KINDS[problem.status] ?? 'forbidden';
  // Nothing that a stranger has typed is stored.
  if (!caller) {
    return { detail: `${method} ${route}`, address, error: { kind, message: problem.message } };
  }

  const hidden = [...secrets, tokenOf(request) ?? []].flat();
  const screen = (text: string) => hideSecrets(text.replace(TOKEN, REDACTED), hidden, LONGEST_TEXT);
  const { name, id } = Params.safeParse(request.params).data ?? {};
  const names = WithNames.safeParse(request.body).data?.names;
  return {
    caller: caller.name,
    detail: `${method} ${screen(pathOf(request))}`,
    address,
    error: { kind, message: screen(problem.message) },
    ...(name && route.startsWith('/v1/machines/') && { machine: screen(name) }),
    ...(id && route.startsWith('/v1/runs/') && { run: screen(id) }),
    ...(names && { mentions: names.slice(0, MOST_NAMES).map(screen) }),
  };
}
