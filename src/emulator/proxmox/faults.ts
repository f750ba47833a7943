import { STATUS_CODES } from 'node:http';
import { FaultSource } from '../core/faults.ts';
import type { CloudReply } from '../core/exchange.ts';
import { ApiError, errorResponse } from './errors.ts';
import { lockTimeout } from './guests.ts';
import type { ScriptedFault, Settings } from './options.ts';
import type { Incoming } from './serve.ts';
import type { Sabotage } from './world.ts';

export interface Fault {
  /** When the call is served. */
  served: 'now' | 'late' | 'never';
  /** What the client gets in place of the real reply. */
  reply?: CloudReply | 'hang';
  sabotage?: Sabotage;
}

const PROXY_PAGE = {
  status: 502,
  body: '<html><head><title>502 Bad Gateway</title></head><body>502 Bad Gateway</body></html>',
};
const REASONS: Record<number, string | undefined> = {
  ...STATUS_CODES,
  595: 'Connection refused',
  596: 'Connection timed out',
};

const servedIf = (takesEffect = false) => (takesEffect ? 'now' : 'never');

function statusReply(settings: Settings, status: number, message = REASONS[status] ?? 'Error') {
  return errorResponse(new ApiError(status, message), settings);
}

export class Faults extends FaultSource<ScriptedFault> {
  next(settings: Settings, incoming: Incoming): Fault {
    const fault = this.takeScripted((one) => concerns(one, incoming));
    return fault ? fromScript(settings, fault) : this.drawn(settings, incoming);
  }

  private drawn(settings: Settings, { route, path, parameters }: Incoming): Fault {
    const rates = settings.faultRates;
    const hits = this.draw();
    if (hits(rates.errorBefore)) return { served: 'never', reply: statusReply(settings, 595) };
    if (hits(rates.errorAfter)) return { served: 'now', reply: statusReply(settings, 596) };
    if (hits(rates.resetBefore)) return { served: 'never', reply: 'reset' };
    if (hits(rates.resetAfter)) return { served: 'now', reply: 'reset' };
    if (hits(rates.nonJson)) return { served: servedIf(this.random() < 0.5), reply: PROXY_PAGE };
    if (hits(rates.hang)) return { served: servedIf(this.random() < 0.5), reply: 'hang' };
    if (hits(rates.late)) return { served: 'late', reply: 'reset' };
    if (hits(rates.warnings)) return { served: 'now', sabotage: { warnings: 1 } };
    if (hits(rates.lockTimeout)) {
      const type = route?.name.startsWith('lxc.') ? 'lxc' : 'qemu';
      const error = lockTimeout(type, Number(path.vmid ?? parameters.vmid));
      return { served: 'now', sabotage: { error } };
    }
    return { served: 'now' };
  }
}

function concerns({ method, node, vmid }: ScriptedFault, { route, path, parameters }: Incoming) {
  const ids = [path.vmid, parameters.vmid, parameters.newid];
  return (
    method === route?.name &&
    (node === undefined || node === path.node) &&
    (vmid === undefined || ids.includes(String(vmid)))
  );
}

function fromScript(settings: Settings, fault: ScriptedFault): Fault {
  const { taskError: error, warnings, takesEffect, status = 500, message } = fault;
  if (error || warnings) return { served: 'now', sabotage: { error, warnings, takesEffect } };
  if (fault.late) return { served: 'late', reply: 'reset' };
  if (fault.loseReply) return { served: servedIf(takesEffect ?? true), reply: 'reset' };
  if (fault.hang) return { served: servedIf(takesEffect), reply: 'hang' };
  return {
    served: servedIf(takesEffect ?? status === 596),
    reply: statusReply(settings, status, message),
  };
}
