import { Backoff } from '../../../base/time.ts';
import type { Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import type { DriverHost } from '../../contract/host.ts';
import type { Action, Input, Output, ReadAction, WriteAction } from './actions.ts';
import { callInfo } from './buckets.ts';
import { hasCode } from './failures.ts';
import { Finder } from './finder.ts';
import { listOf, namesItsItems, type Item, type ListAction } from './lists.ts';
import type { Address, Ec2Client, Instance, NetworkInterface, Volume } from './sdk.ts';

const POLLING = { firstMs: 250, longestMs: 5000, shareOfWait: 0.25 };

/** Sending one of these twice does what sending it once does, and meets the same refusals. */
const REPEATABLE =
  /^((Create|Delete)Tags|Modify(Instance|NetworkInterface)Attribute|CancelSpotInstanceRequests|TerminateInstances)$/;
const RESENDS = { firstMs: 250, longestMs: 2000, limitMs: Infinity, mostPauses: 4 };

/** These attempts have had a call accepted, or left unanswered. */
const begun = new WeakSet<object>();

export interface WriteOptions {
  /** It is stored with the intent just before the send. Without it, the last checkpoint stays. */
  checkpoint?: unknown;
  /**
   * A refusal that this accepts may come from EC2's lag, as when an id that was just made is not
   * found. The call is then sent again, for as long as the lag may last.
   */
  retryIf?: (error: DriverError) => boolean;
}

export interface RegionOptions {
  name: string;
  host: DriverHost;
  readLagMs: number;
  /** Sends a call once, and rejects with a DriverError. */
  send: Ec2Client;
}

/** EC2 in one region. Every call is paced by the host, and rejects with a DriverError. */
export class RegionApi {
  readonly name: string;
  readonly host: DriverHost;
  readonly readLagMs: number;
  private readonly send: Ec2Client;

  /** Terminated instances are found too. */
  readonly instances = new Finder({
    list: (Filters) => this.list('DescribeInstances', { Filters }),
    idFilter: 'instance-id',
    fields: {
      'instance-id': (instance: Instance) => instance.InstanceId,
      'client-token': (instance: Instance) => instance.ClientToken,
    },
  });

  readonly volumes = new Finder({
    list: (Filters) => this.list('DescribeVolumes', { Filters }),
    idFilter: 'volume-id',
    fields: {
      'volume-id': (volume: Volume) => volume.VolumeId,
      'attachment.instance-id': (volume: Volume) => volume.Attachments?.map((to) => to.InstanceId),
    },
  });

  readonly interfaces = new Finder({
    list: (Filters) => this.list('DescribeNetworkInterfaces', { Filters }),
    idFilter: 'network-interface-id',
    fields: {
      'network-interface-id': (nic: NetworkInterface) => nic.NetworkInterfaceId,
      'attachment.instance-id': (nic: NetworkInterface) => nic.Attachment?.InstanceId,
    },
  });

  readonly addresses = new Finder({
    list: (Filters) => this.list('DescribeAddresses', { Filters }),
    idFilter: 'allocation-id',
    fields: {
      'allocation-id': (address: Address) => address.AllocationId,
      'public-ip': (address: Address) => address.PublicIp,
      'instance-id': (address: Address) => address.InstanceId,
      'network-interface-id': (address: Address) => address.NetworkInterfaceId,
    },
  });

  constructor({ name, host, readLagMs, send }: RegionOptions) {
    this.name = name;
    this.host = host;
    this.readLagMs = readLagMs;
    this.send = send;
  }

  /** Makes one call, and again after a passing failure. */
  read<A extends ReadAction>(action: A, input: Input<A>): Promise<Output<A>> {
    return this.host.read(callInfo(action, this.name), () =>
      this.send(action, input).catch((error: DriverError) => {
        throw error.with({ definite: false });
      }),
    );
  }

  /** Asks whether the call would be allowed, and rejects if not. False means that it was carried out. */
  dryRun<A extends Action>(action: A, input: Input<A>): Promise<boolean> {
    return this.host.read(callInfo(action, this.name), () =>
      this.send(action, { ...input, DryRun: true }).then(
        () => false,
        (error: unknown) => hasCode(error, 'DryRunOperation') || Promise.reject(error),
      ),
    );
  }

  /** Gives the items of every page. A page may be empty and still have a next one. */
  async list<A extends ListAction>(action: A, input: Input<A>): Promise<Item<A>[]> {
    const list = listOf(action);
    const MaxResults = namesItsItems(input) ? undefined : list.pageSize;
    const pages: Item<A>[][] = [];
    const tokens = new Set<string>();
    for (let NextToken: string | undefined; ;) {
      const page = await this.read(action, { MaxResults, ...input, NextToken });
      pages.push(list.itemsOf(page) ?? []);
      ({ NextToken } = page as { NextToken?: string });
      if (!NextToken) return pages.flat();
      if (tokens.has(NextToken)) {
        throw new DriverError('transient', `The pages of ${action} in ${this.name} never end.`);
      }
      tokens.add(NextToken);
    }
  }

  /**
   * Records the intent and sends the call. It is sent again after a refusal that shows that nothing
   * was done: a rate limit, or what `retryIf` accepts. So is a repeatable call that got no answer,
   * since a write of many calls would seldom get through a bad network if each fault began it anew.
   */
  async write<A extends WriteAction>(
    action: A,
    input: Input<A>,
    write: Pick<Write, 'record' | 'repeated'>,
    { checkpoint, retryIf }: WriteOptions = {},
  ): Promise<Output<A>> {
    const lag = new Backoff({ ...POLLING, limitMs: this.readLagMs });
    const resends = new Backoff(RESENDS);
    const send = async () => {
      await write.record(checkpoint);
      return this.send(action, input);
    };
    for (;;) {
      try {
        const output = await this.host.write(callInfo(action, this.name), send, async (it) => it);
        begun.add(write);
        return output;
      } catch (error) {
        if (!(error instanceof DriverError)) throw error;
        if (!error.definite) {
          begun.add(write);
          const mayResend = REPEATABLE.test(action) && error.kind === 'transient';
          if (mayResend && (await resends.pause())) continue;
          throw error;
        }
        if (error.kind === 'throttled' && !error.details.overdue) continue;
        if (retryIf?.(error) && (await lag.pause())) continue;
        throw ofWholeWrite(error, action, write);
      }
    }
  }

  /**
   * Calls `look` until it gives something other than undefined or false. `what` ends the sentence
   * "EC2 did not show", in the overdue failure that comes once the time is up.
   */
  async until<T>(
    what: string,
    look: () => Promise<T | undefined | false>,
    limitMs = this.host.operationTimeoutMs,
  ): Promise<T> {
    const seen = await this.watch(look, limitMs);
    if (seen !== undefined) return seen;
    const message = `EC2 did not show ${what} within ${limitMs / 1000} s.`;
    throw new DriverError('transient', message, { overdue: true });
  }

  /** Does what `until` does, but resolves to undefined once the time is up. */
  async watch<T>(
    look: () => Promise<T | undefined | false>,
    limitMs: number,
  ): Promise<T | undefined> {
    const backoff = new Backoff({ ...POLLING, limitMs });
    do {
      const seen = await look();
      if (seen !== undefined && seen !== false) return seen;
    } while (await backoff.pause());
    return undefined;
  }
}

/** Turns the refusal of one send into what it shows of the whole write. */
function ofWholeWrite(
  refusal: DriverError,
  action: Action,
  write: Pick<Write, 'repeated'>,
): DriverError {
  // After one of these, the engine takes a definite failure to mean that nothing at all was done.
  const wasNotLookedAt = ['throttled', 'transient', 'credential'].includes(refusal.kind);
  if (wasNotLookedAt && (write.repeated || begun.has(write))) {
    return refusal.with({ definite: false });
  }
  if (!write.repeated) return refusal;
  // EC2 checks the caller's rights before it looks for the token of an earlier launch.
  if (refusal.kind === 'denied' && action === 'RunInstances') {
    return refusal.with({ definite: false });
  }
  return refusal.with({ unlessLate: true });
}
