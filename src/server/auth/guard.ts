import rateLimit from '@fastify/rate-limit';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { answerWithoutConfidential } from '../../events/confidential.ts';
import type { Runtime } from '../../app/runtime.ts';
import type { ServerContext } from '../context.ts';
import { HttpProblem } from '../problem.ts';
import { allows, type Caller, type Role } from '../../app/scope/caller.ts';
import { RateWindows } from './rate-windows.ts';
import { hasExpired } from './tokens.ts';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** This is the weakest role that may call the route. */
    role?: Role | 'public';
    /**
     * Every route that needs a token says how it treats a caller with a scope. `confined`: it shows
     * and touches only what the scope covers. `same`: it tells of no machine, map or profile.
     * `refused`: it answers 403.
     */
    scoped?: 'confined' | 'same' | 'refused';
    /**
     * salt-api's clients may put the token here instead. With `body`, X-Auth-Token counts too,
     * and the route must `authorize` a request that has no `caller`.
     */
    saltToken?: 'header' | 'body';
  }
  interface FastifyInstance {
    /** Sets `request.caller`, or rejects with the reason why the token may not call the route. */
    authorize(request: FastifyRequest, reply: FastifyReply, secret?: string): Promise<void>;
  }
  interface FastifyRequest {
    /** It is not set on a public route. */
    caller: Caller;
    /** It is within the caller's scope, so a `confined` route hands this one to the use cases. */
    runtime: Runtime;
  }
}

/**
 * Every request passes here before its body is read: the store, the token, the rate, the role.
 * Every answer to a `read` token passes here too, so that no route can give it what is confidential.
 */
export async function guardRoutes(app: FastifyInstance, context: ServerContext): Promise<void> {
  const { tokens, limits, readiness } = context;

  await app.register(rateLimit, { global: false, store: RateWindows });
  const countRequest = app.createRateLimit({
    max: limits.requestsPerMinute,
    timeWindow: 60_000,
    keyGenerator: ({ caller, ip }) => (caller ? `token ${caller.name}` : `address ${ip}`),
  });

  async function checkRate(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const count = await countRequest(request);
    if (count.isAllowed || !count.isExceeded) return;
    reply.header('retry-after', count.ttlInSeconds);
    throw new HttpProblem(429, `The limit is ${limits.requestsPerMinute} requests a minute.`);
  }

  app.decorateRequest('caller');
  app.decorateRequest('runtime', {
    getter() {
      return context.runtime.within(this.caller.scope);
    },
  });
  app.addHook('onRoute', ({ method, url, config }) => {
    const route = `The route ${String(method)} ${url}`;
    if (!config?.role) throw new Error(`${route} declares no role.`);
    if (config.role !== 'public' && !config.scoped) {
      throw new Error(`${route} does not declare in "scoped" how it treats a token with a scope.`);
    }
  });

  app.addHook('onRequest', async (request, reply) => {
    const { config } = request.routeOptions;
    const secret = tokenOf(request);
    const awaitsBody = config.saltToken === 'body' && secret === undefined;
    if (roleNeededBy(request) !== 'public' && !awaitsBody) {
      await app.authorize(request, reply, secret);
    } else if (config.rateLimit !== false) {
      await checkRate(request, reply);
    }
  });

  app.addHook('preSerialization', async ({ caller }, _reply, answer) =>
    caller?.role === 'read' ? answerWithoutConfidential(answer) : answer,
  );

  app.decorate('authorize', async (request, reply, secret) => {
    if (secret !== undefined) {
      const trouble = await readiness.trouble();
      if (trouble) throw new HttpProblem(503, trouble);
    }
    const caller = secret === undefined ? undefined : await tokens.holderOf(secret);
    if (caller) request.caller = caller;
    await checkRate(request, reply);

    if (secret === undefined)
      throw new HttpProblem(401, 'Send a token: "Authorization: Bearer TOKEN".');
    if (!caller) throw new HttpProblem(401, 'The token is unknown, or has been revoked.');
    if (hasExpired(caller)) {
      throw new HttpProblem(401, `The token "${caller.name}" expired at ${caller.expiresAt}.`);
    }
    const needed = roleNeededBy(request);
    if (needed !== 'public') requireRole(caller, needed, 'This');
    if (request.routeOptions.config.scoped === 'refused') requireNoScope(caller, 'This');
  });
}

export function requireRole({ name, role }: Caller, needed: Role, what: string): void {
  if (allows(role, needed)) return;
  throw new HttpProblem(
    403,
    `${what} needs the role ${needed}, and the token "${name}" has ${role}.`,
  );
}

export function requireNoScope({ name, scope }: Caller, what: string): void {
  if (!scope) return;
  throw new HttpProblem(403, `${what} needs a token with no scope, and "${name}" has one.`);
}

function roleNeededBy({ routeOptions, url }: FastifyRequest): Role | 'public' {
  return routeOptions.config.role ?? (/^\/v1(?:[/?]|$)/.test(url) ? 'read' : 'public');
}

export function tokenOf({ headers, routeOptions }: FastifyRequest): string | undefined {
  const bearer = /^Bearer +(\S.*)$/i.exec(headers.authorization ?? '')?.[1];
  return bearer ?? (routeOptions.config.saltToken && headers['x-auth-token']?.toString());
}

/** The daemon's files put the hooks there to bind whoever may only provision. */
export function checkMaySkipHooks(caller: Caller, noHooks: boolean | undefined): void {
  if (noHooks) requireRole(caller, 'admin', '"no_hooks"');
}
