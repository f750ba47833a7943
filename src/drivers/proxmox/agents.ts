import pLimit, { type LimitFunction } from 'p-limit';
import { sleep } from '../../base/time.ts';
import { hasSymptom } from './api/failures.ts';
import type { ProxmoxApi } from './api/proxmox-api.ts';
import { pathOf, type GuestRef } from './guest.ts';

/** A silent agent blocks one of its node's three API workers for 3 s, and one must stay free. */
const AT_ONCE = 2;
/** Others who wait for a place under the host's limit look for one more often than this. */
const REST_MS = 600;

interface Line {
  inTurn: LimitFunction;
  restsUntil: number;
}

/** Calls guest agents, few at a time on each node among all the processes of the store. */
export class Agents {
  private readonly api: ProxmoxApi;
  private readonly linesByNode = new Map<string, Line>();

  constructor(api: ProxmoxApi) {
    this.api = api;
  }

  /**
   * Asks once. Where a store shares the places with other processes, it rests after a silent agent,
   * so that a long listing cannot keep them to itself.
   */
  ask(guest: GuestRef, command: string): Promise<unknown> {
    const line = this.linesByNode.get(guest.node) ?? { inTurn: pLimit(AT_ONCE), restsUntil: 0 };
    this.linesByNode.set(guest.node, line);
    const hasStore = this.api.host.records !== undefined;
    const path = `${pathOf(guest)}/agent/${command}`;
    const send = () =>
      this.api.get<{ result?: unknown } | null>(path, {}, { tries: 1, skipsLine: true });

    return line.inTurn(async () => {
      const restMs = Math.min(REST_MS, line.restsUntil - performance.now());
      if (restMs > 0) await sleep(restMs);
      try {
        return (await this.api.host.limit(`agents/${guest.node}`, AT_ONCE, send))?.result;
      } catch (error) {
        if (hasStore && hasSymptom(error, 'silent-agent'))
          line.restsUntil = performance.now() + REST_MS;
        throw error;
      }
    });
  }
}
