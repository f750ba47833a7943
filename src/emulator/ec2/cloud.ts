import { sleep } from '../../base/time.ts';
import { CallRecorder, type CallLog } from '../core/call-log.ts';
import { roundTrip, type CloudReply, type CloudRequest } from '../core/exchange.ts';
import { createMemoryStore, type CloudStore } from '../core/store.ts';
import { authenticate, authorize } from './access.ts';
import type { Caller, Reply } from './actions/action.ts';
import { actOn, prepare } from './actions/index.ts';
import { advance } from './agenda.ts';
import { Buckets } from './buckets.ts';
import { Ec2Faults } from './faults.ts';
import { snapshotOf, subjectOf, type Ec2Snapshot, type LoggedEc2Call } from './inspection.ts';
import { openRegion } from './model/defaults.ts';
import { Ec2Error, invalid } from './model/errors.ts';
import { interrupt } from './model/instances.ts';
import { ACCOUNT, DEFAULT_SETTINGS, withOptions, type Ec2Options } from './model/options.ts';
import { Ec2World, type Ec2Event } from './model/world.ts';
import { asSent, failure, readQuery, success, VERSIONS, type QueryRequest } from './query.ts';
import { assume, plant, type Ec2Seed, type SeededIds } from './seed.ts';

export type { Ec2Cloud };

/** An EC2 and an STS with no sockets. Its only clock is the global `Date.now` and `setTimeout`. */
export function createEc2Cloud(options: Ec2Options = {}, store = createMemoryStore()) {
  return new Ec2Cloud(options, store);
}

/** Returns a refusal as a value. */
function attempt<R>(work: () => R): R | Ec2Error {
  try {
    return work();
  } catch (error) {
    if (error instanceof Ec2Error) return error;
    throw error;
  }
}

class Ec2Cloud {
  private readonly store: CloudStore;
  private readonly world: Ec2World;
  private readonly faults = new Ec2Faults();
  private readonly buckets = new Buckets();
  private readonly callLog = new CallRecorder<LoggedEc2Call>();
  private requests = 0;

  constructor(options: Ec2Options, store: CloudStore) {
    this.store = store;
    this.world = new Ec2World(store, withOptions(DEFAULT_SETTINGS, options), this.faults.next);
    this.faults.reseed(this.world.settings.seed);
    this.faults.setScript(this.world.settings.faults);
  }

  /**
   * Answers one HTTP request. `signal` is the client hanging up: the reply is then `reset`, but a
   * request that was sent still takes effect.
   */
  async handle(incoming: CloudRequest, signal?: AbortSignal): Promise<CloudReply> {
    const { settings } = this.world;
    const request = readQuery(incoming);
    const { action: method, region, accessKey, parameters } = request;
    const caller = attempt(() => authenticate(settings, request, incoming));
    const account = caller instanceof Ec2Error ? undefined : caller.account;
    const name = this.store.transact(() =>
      subjectOf(account ? this.world.region({ account, region }) : undefined, parameters),
    );
    const call: LoggedEc2Call = {
      method,
      name,
      region,
      account,
      accessKey,
      parameters,
      iam: [],
      status: 'pending',
      at: Date.now(),
    };
    const end = this.callLog.begin(call, settings.callLogSize);
    const reply = await roundTrip(settings.timings.requestMs, signal, async () => {
      const answer =
        caller instanceof Ec2Error ? caller : await this.answer(request, caller, call, signal);
      if (!(answer instanceof Ec2Error)) return answer;
      call.code = answer.code;
      return failure(request, answer, this.newRequestId());
    });
    end(reply === 'reset' ? reply : reply.status);
    return reply;
  }

  /** Applies from now on. What is under way keeps its end and its outcome. */
  configure(options: Ec2Options): void {
    this.look((world) => {
      world.settings = withOptions(world.settings, options);
    });
    if (options.seed !== undefined) this.faults.reseed(options.seed);
    if (options.faults) this.faults.setScript(options.faults);
  }

  /** Returns the ids of what it made, and throws at the first entry that the API would refuse. */
  seed(seed: Ec2Seed): SeededIds {
    return this.lookInstantly((world) => plant(world, seed));
  }

  assume(seed: Ec2Seed): void {
    this.lookInstantly((world) => assume(world, seed));
  }

  /**
   * Does what somebody else might do in the console, with parameters and a reply under their wire
   * names. It is not logged and meets no fault. Unless it `lags`, it is finished and seen at once.
   */
  act(
    action: string,
    parameters: object,
    {
      region,
      account = ACCOUNT,
      lags = false,
    }: { region: string; account?: string; lags?: boolean },
  ): Reply {
    const work = (world: Ec2World) =>
      actOn(openRegion(world, { account, region }), action, asSent(parameters));
    return lags ? this.look(work) : this.lookInstantly(work);
  }

  /** Takes back the running spot instance of this id or name, and throws if there is none. */
  preempt(idOrName: string): void {
    this.look((world) => {
      const found = snapshotOf(world).instances.find(({ id, name }) =>
        [id, name].includes(idOrName),
      );
      if (!found) throw invalid(`There is no instance '${idOrName}'.`);
      const region = world.region(found);
      interrupt(region, region.instances.at(found.id));
    });
  }

  /** The result shares its parts with the cloud, which never changes them. Do not change them either. */
  snapshot(): Ec2Snapshot {
    return this.look(snapshotOf);
  }

  history(): Ec2Event[] {
    return this.look((world) => Array.from(world.history.scan(), ([, event]) => event));
  }

  calls(): CallLog<LoggedEc2Call> {
    return this.callLog.read(this.world.settings.callLogSize);
  }

  clearCalls(): void {
    this.callLog.clear();
  }

  /** Runs `work` alone, on the world as it is now. */
  private look<R>(work: (world: Ec2World) => R): R {
    return this.store.transact(() => {
      advance(this.world, Date.now());
      return work(this.world);
    });
  }

  private lookInstantly<R>(work: (world: Ec2World) => R): R {
    return this.look((world) =>
      world.instantly(() => {
        const result = work(world);
        advance(world, world.now);
        return result;
      }),
    );
  }

  private newRequestId(): string {
    this.requests += 1;
    return `00000000-0000-4000-8000-${this.requests.toString(16).padStart(12, '0')}`;
  }

  private async answer(
    request: QueryRequest,
    caller: Caller,
    call: LoggedEc2Call,
    signal?: AbortSignal,
  ): Promise<CloudReply | Ec2Error> {
    const fault =
      this.faults.scripted(call) ??
      (request.service === 'ec2' ? this.faults.drawn(this.world.settings, call.method) : undefined);
    // A refusal is caught inside, so that the steps that came due are not rolled back with it.
    const serve = () =>
      this.look(() => attempt(() => this.serve(request, caller, call, fault?.doom)));
    if (!fault?.reply) return serve();
    if (fault.delayMs) void sleep(fault.delayMs).then(serve);
    else if (fault.served) serve();
    if (fault.reply !== 'hang') return fault.reply;
    await sleep(Infinity, signal);
    return 'reset';
  }

  private serve(request: QueryRequest, caller: Caller, call: LoggedEc2Call, doom?: string) {
    const { world } = this;
    const { service, action, version, region } = request;
    const { outages, unconfirmed, lag } = world.settings;
    if (service === 'ec2' && outages.includes(region))
      throw new Ec2Error('Unavailable', 'The service is unavailable. Please try again shortly.');
    if (version !== VERSIONS[service])
      throw new Ec2Error('NoSuchVersion', `The requested version (${version}) does not exist`);
    const prepared = prepare(service, action, request.parameters);
    this.buckets.admit(world.settings, caller.account, request);
    const extras = prepared.alsoNeeds.filter(
      (need) => unconfirmed.tagsNeedPermission || need !== 'ec2:CreateTags',
    );
    // Anybody may ask who they are.
    call.iam = action === 'GetCallerIdentity' ? [] : [`${service}:${action}`, ...extras];
    authorize(caller, request, call.iam);
    if (request.isDryRun)
      throw new Ec2Error(
        'DryRunOperation',
        'Request would have succeeded, but DryRun flag is set.',
      );

    const place = openRegion(world, { account: caller.account, region });
    // A third of the calls that draw their lag meet none of it, and a third meet all.
    world.lagShare = lag.isMonotonic ? 1 : Math.min(1, Math.max(0, 3 * world.random() - 1));
    return success(request, prepared.serve(place, { caller, doom }), this.newRequestId());
  }
}
