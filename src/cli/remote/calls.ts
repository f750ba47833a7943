import type { PlanView } from '../../app/api/plan.ts';
import { DaemonError } from '../../client/error.ts';
import type { CatalogueKind } from '../../drivers/contract/functions.ts';
import { DISCARD_ARGUMENT, mayDiscard } from '../../app/functions/stop.ts';
import type { CallOutcome } from '../../app/functions/functions.ts';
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

const ACTIONS_WITH_ROUTES = ['start', 'stop', 'reboot', 'destroy', 'show_instance'];

/** The id makes sure that the path means the very machine that was listed. */
function machinePath(owner: Owner, { name, id }: ListedNode, rest: string, options = {}): string {
  const provider = `${owner.provider}:${owner.driver}`;
  const query = new URLSearchParams({ provider, location: id, ...options });
  return `v1/machines/${encodeURIComponent(name)}/${rest}?${query.toString()}`;
}

/** A daemon has routes for the actions that every driver has, and for no other call. */
export class RemoteCalls implements Calls {
  private readonly daemon: RemoteDaemon;

  constructor(daemon: RemoteDaemon) {
    this.daemon = daemon;
  }

  catalogues(_owners: Owner[], kind: CatalogueKind): never {
    return this.daemon.refuse(`--list-${kind}`);
  }

  callFunction(): never {
    return this.daemon.refuse('-f');
  }

  async checkAction(_driver: string, { name, args }: DriverCall): Promise<undefined> {
    if (!ACTIONS_WITH_ROUTES.includes(name)) this.daemon.refuse(`-a ${name}`);
    if (name === 'stop') await Promise.resolve(args).then(mayDiscard).catch(explainRefusal);
    else if (Object.keys(args).length > 0) throw badInput(`${name} takes no arguments.`);
  }

  async readConsole(owner: Owner, machine: ListedNode) {
    const path = machinePath(owner, machine, 'console');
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
    const path = machinePath(owner, machine, action, options);
    try {
      // It is sent once: a second reboot would do harm.
      const call = { path, body: {}, retryMs: 0, silenceMs: Infinity };
      const answer = await this.daemon.connection.json<Switched>(call);
      return { result: answer.salt_result ?? true, warnings: answer.warnings ?? [] };
    } catch (error) {
      const isTokenRefused = [401, 403].some((status) => hasStatus(error, status));
      if (isTokenRefused || !(error instanceof DaemonError)) return this.daemon.explain(error);
      const told = KINDS_THAT_HALT.find((one) => one === error.problem?.kind);
      const kind = told ?? (error.problem ? 'conflict' : 'outcome-unknown');
      return { failure: { kind, message: error.message }, warnings: [] };
    }
  }
}
