import type { PlanView } from '../../app/api/plan.ts';
import { machinePath, providerPath, type CallResult } from '../../client/calls.ts';
import type { Call } from '../../client/connection.ts';
import { DaemonError } from '../../client/error.ts';
import { COMMON_ACTIONS, type CatalogueKind } from '../../drivers/contract/functions.ts';
import { DISCARD_ARGUMENT, mayDiscard } from '../../app/functions/stop.ts';
import type { CallOutcome } from '../../app/functions/call.ts';
import { fullNode } from '../../app/api/salt-results.ts';
import type { ListedNode, Owner } from '../../app/providers.ts';
import { formatQuery } from '../../plan/targets.ts';
import { explainRefusal } from '../diagnostics.ts';
import { badInput } from '../exit.ts';
import { KINDS_THAT_HALT } from '../salt/targets.ts';
import type { Act, ActOptions, Calls, DriverCall } from '../service.ts';
import { type RemoteDaemon, hasStatus } from './daemon.ts';

interface Switched {
  warnings?: string[];
  salt_result?: unknown;
}

const fullNameOf = ({ provider, driver }: Owner) => `${provider}:${driver}`;

/** The id makes sure that the path means the very machine that was listed. */
const pathOfListed = (owner: Owner, { name, id }: ListedNode, rest: string[], options = {}) =>
  machinePath(name, rest, { provider: fullNameOf(owner), location: id, ...options });

/** Has a daemon call its drivers. */
export class RemoteCalls implements Calls {
  private readonly daemon: RemoteDaemon;

  constructor(daemon: RemoteDaemon) {
    this.daemon = daemon;
  }

  catalogues(owners: Owner[], kind: CatalogueKind, location?: string) {
    const outcomes = owners.map(async (owner) => {
      const path = providerPath(fullNameOf(owner), ['catalogues', kind], { location });
      return { ...owner, ...(await this.call({ path })) };
    });
    return Promise.all(outcomes);
  }

  callFunction(owner: Owner, { name, args }: DriverCall, location?: string) {
    const path = providerPath(fullNameOf(owner), ['functions', name], { location });
    return this.call({ path, body: { args } });
  }

  async checkAction(target: Owner & { machine: ListedNode }, { name, args }: DriverCall) {
    if (name === 'stop') await Promise.resolve(args).then(mayDiscard).catch(explainRefusal);
    else if (COMMON_ACTIONS.includes(name)) {
      if (Object.keys(args).length > 0) throw badInput(`${name} takes no arguments.`);
    } else {
      try {
        const path = pathOfListed(target, target.machine, ['actions', name]);
        await this.daemon.ask({ path, body: { args, dry_run: true } });
      } catch (error) {
        const isUnknown = hasStatus(error, 422) && error.problem?.kind === 'unknown-action';
        return isUnknown ? error.message : this.daemon.explain(error);
      }
    }
    return undefined;
  }

  async readConsole(owner: Owner, machine: ListedNode) {
    const path = pathOfListed(owner, machine, ['console']);
    const answer = await this.daemon.ask<{ text: string }>({ path }).catch(this.daemon.explain);
    return answer.text;
  }

  /** Only the daemon knows the hooks, and its plan to destroy the machines lists the same. */
  async hooksOf(targets: (Owner & { machine: ListedNode })[], { noHooks }: ActOptions) {
    const names = targets.map(({ provider, machine: { id, name } }) =>
      formatQuery({ provider, place: id, name }),
    );
    const body = { action: 'destroy', names, dry_run: true, ...(noHooks && { no_hooks: true }) };
    const plan = this.daemon.ask<PlanView>({ path: 'v1/runs', body });
    return (await plan.catch(this.daemon.explain)).actions;
  }

  withAction<T>(
    { name, args }: DriverCall,
    { noHooks }: ActOptions,
    use: (act: Act) => Promise<T>,
  ): Promise<T> {
    return use(async (owner, machine) => {
      if (name === 'show_instance') return { result: fullNode(machine), warnings: [] };
      if (!COMMON_ACTIONS.includes(name)) {
        const body = { args, ...(noHooks && { no_hooks: true }) };
        return this.call({ path: pathOfListed(owner, machine, ['actions', name]), body });
      }
      return this.switchPower(name, owner, machine, {
        ...(noHooks && { no_hooks: 'true' }),
        ...(machine.lost_on_stop && mayDiscard(args) && { [DISCARD_ARGUMENT]: 'true' }),
      });
    });
  }

  private async switchPower(
    action: string,
    owner: Owner,
    machine: ListedNode,
    options: Record<string, string>,
  ): Promise<CallOutcome> {
    const path = pathOfListed(owner, machine, [action], options);
    try {
      const answer = await this.daemon.ask<Switched>({ path, body: {} });
      return { result: answer.salt_result ?? true, warnings: answer.warnings ?? [] };
    } catch (error) {
      return this.failureOf(error);
    }
  }

  private async call(request: Pick<Call, 'path' | 'body'>): Promise<CallOutcome> {
    try {
      return await this.daemon.ask<CallResult>(request);
    } catch (error) {
      const isBadInput = [400, 413, 422].some((status) => hasStatus(error, status));
      return isBadInput ? this.daemon.explain(error) : this.failureOf(error);
    }
  }

  /** One call's failure leaves the results of the others standing, but a refused token ends the command. */
  private failureOf(error: unknown): CallOutcome {
    const isTokenRefused = [401, 403].some((status) => hasStatus(error, status));
    if (isTokenRefused || !(error instanceof DaemonError)) return this.daemon.explain(error);
    const { problem, message } = error;
    const told = KINDS_THAT_HALT.find((one) => one === problem?.kind);
    const kind = told ?? (problem ? 'conflict' : 'outcome-unknown');
    return { failure: { kind, message }, warnings: problem?.warnings ?? [] };
  }
}
