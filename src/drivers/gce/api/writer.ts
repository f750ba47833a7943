import type { Write, WriteOutcome } from '../../contract/driver.ts';
import { definiteConflict, DriverError, isFailure } from '../../contract/errors.ts';
import { asDriverError, callInfo, type ComputeApi } from './compute-api.ts';
import { failureOfOperation } from './failures.ts';
import { isDone, OperationWatcher } from './operation-watcher.ts';
import { Operations } from './operations.ts';
import { regionOfScope, scopeName, type ApiScope } from '../paths.ts';
import type { ComputeOperation } from './sdk.ts';

/** Whatever now has the name that a write was about. */
export interface OperationTarget {
  id: string;
  ready: boolean;
  marked: boolean;
}

export interface WriteCall {
  /** `service.verb` */
  method: `${string}.${string}`;
  scope: ApiScope;
  /** The SDK wraps the operation, and gives the wrapper the numeric id as its name. */
  send(requestId: string): Promise<[{ latestResponse: object }, ...unknown[]]>;
  /** The writer calls this only when Google has lost the operation. */
  findTarget: () => Promise<OperationTarget | undefined>;
}

/** Sends writes under their intent's id as `requestId`, and follows each to its end. */
export class ComputeWriter {
  private readonly api: ComputeApi;
  private readonly watchers = new Map<string, OperationWatcher>();

  constructor(api: ComputeApi) {
    this.api = api;
  }

  /** Resolves when the write has taken effect. */
  async perform(call: WriteCall, write: Write): Promise<void> {
    const operation = await this.sendAndFollow(call, write);
    if (!isDone(operation)) return settleByName(call, operation);

    const failure = failureOfOperation(operation);
    if (failure) throw failure;
    for (const { message } of operation.warnings ?? []) {
      if (message) write.warn(message);
    }
  }

  async delete(call: WriteCall, write: Write): Promise<void> {
    try {
      await this.perform(call, write);
    } catch (error) {
      const wasGoneAlready = isFailure(error, 'not-found') && error.definite;
      if (!wasGoneAlready) throw error;
    }
  }

  async outcomeOf(scope: ApiScope, requestId: string): Promise<WriteOutcome> {
    const operation = await this.followEarlier(scope, requestId);
    if (!operation || !isDone(operation)) return 'unseen';
    return failureOfOperation(operation) ? 'failed' : 'applied';
  }

  private async sendAndFollow(call: WriteCall, write: Write): Promise<ComputeOperation> {
    const send = async (): Promise<ComputeOperation> => {
      await write.record();
      try {
        const [{ latestResponse }] = await call.send(write.id);
        return latestResponse;
      } catch (error) {
        throw asDriverError(error);
      }
    };

    let isAccepted = false;
    const follow = async (sent: ComputeOperation): Promise<ComputeOperation> => {
      isAccepted = true;
      const operation = await this.follow(call.scope, sent);
      // The host has to see a limit in order to slow down, wherever Google reports it.
      const failure = failureOfOperation(operation);
      if (failure?.kind === 'throttled') throw failure;
      return operation;
    };

    try {
      const info = callInfo(call.method, regionOfScope(call.scope));
      return await this.api.host.write(info, send, follow);
    } catch (error) {
      const isRefusal = !isAccepted && error instanceof DriverError && error.definite;
      if (!isRefusal || !write.repeated) throw error;

      // The first send may have gone through, and may be the very reason for this refusal.
      if (['throttled', 'transient', 'credential'].includes(error.kind)) {
        throw error.with({ definite: false });
      }
      const earlier = await this.followEarlier(call.scope, write.id);
      if (!earlier) throw error.with({ unlessLate: true });
      return earlier;
    }
  }

  private async followEarlier(
    scope: ApiScope,
    requestId: string,
  ): Promise<ComputeOperation | undefined> {
    const operation = await new Operations(this.api, scope)
      .findByRequestId(requestId)
      .catch((error: unknown) => {
        // Without the right to list operations, the resource itself has to tell.
        if (isFailure(error, 'denied', 'invalid')) return undefined;
        throw error;
      });
    return operation && this.follow(scope, operation);
  }

  /** An operation that Google has lost comes back as it was last seen, unfinished. */
  private async follow(scope: ApiScope, operation: ComputeOperation): Promise<ComputeOperation> {
    return (await this.watcher(scope).watch(operation)) ?? operation;
  }

  private watcher(scope: ApiScope): OperationWatcher {
    let watcher = this.watchers.get(scopeName(scope));
    if (!watcher) {
      const operations = new Operations(this.api, scope);
      watcher = new OperationWatcher(operations, this.api.host.operationTimeoutMs);
      this.watchers.set(scopeName(scope), watcher);
    }
    return watcher;
  }
}

/** `targetId` tells the resource that a lost operation was about from another of the same name. */
async function settleByName(
  { method, findTarget }: WriteCall,
  lost: ComputeOperation,
): Promise<void> {
  const target = await findTarget();
  const isAnother = target && lost.targetId && target.id !== String(lost.targetId);

  if (method.endsWith('.delete')) {
    if (!target || isAnother) return;
  } else if (target && method.endsWith('.insert')) {
    if (isAnother || !target.marked) {
      throw definiteConflict('The name is taken.');
    }
    if (target.ready) return;
  }
  throw new DriverError('transient', `Google has lost the operation of ${method}.`);
}
