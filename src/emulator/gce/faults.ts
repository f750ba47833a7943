import { STATUS_CODES } from 'node:http';
import { FaultSource } from '../core/faults.ts';
import type { CloudReply } from '../core/exchange.ts';
import { ComputeError, INTERNAL_ERROR_MESSAGE } from './errors.ts';
import type { OperationFault } from './operations.ts';
import type { ComputeFaultRates, ScriptedComputeFault } from './options.ts';

export interface ComputeFault {
  /** Whether the call is served at all. */
  served: boolean;
  /** What the client gets in place of the real reply. */
  reply?: CloudReply | 'hang';
  sabotage?: OperationFault;
}

const SERVER_ERRORS = [500, 502, 503, 504];
const PROXY_PAGE = {
  status: 502,
  body: '<!DOCTYPE html>\n<html lang=en><title>Error 502 (Server Error)</title><p>The server encountered a temporary error and could not complete your request.</html>',
};

export class ComputeFaults extends FaultSource<ScriptedComputeFault> {
  scripted(method: string, name: string | undefined): ComputeFault | undefined {
    const fault = this.takeScripted((one) => one.method === method && (one.name ?? name) === name);
    return fault && fromScript(fault);
  }

  drawn(rates: ComputeFaultRates): ComputeFault | undefined {
    const hits = this.draw();
    if (hits(rates.errorBefore)) return { served: false, reply: this.serverError() };
    if (hits(rates.errorAfter)) return { served: true, reply: this.serverError() };
    if (hits(rates.resetAfter)) return { served: true, reply: 'reset' };
    if (hits(rates.nonJson)) return { served: this.random() < 0.5, reply: PROXY_PAGE };
    if (hits(rates.hang)) return { served: this.random() < 0.5, reply: 'hang' };
    if (hits(rates.operationError)) {
      const failure = { code: 'INTERNAL_ERROR', message: INTERNAL_ERROR_MESSAGE };
      return { served: true, sabotage: { failure } };
    }
    return undefined;
  }

  private serverError(): CloudReply {
    const status = SERVER_ERRORS[Math.floor(this.random() * SERVER_ERRORS.length)] ?? 500;
    return new ComputeError(status, INTERNAL_ERROR_MESSAGE).response;
  }
}

function fromScript(fault: ScriptedComputeFault): ComputeFault {
  const { operationError, status = 503, reason, takesEffect } = fault;
  if (operationError) {
    const failure = {
      code: operationError,
      message: fault.message ?? `The operation failed with ${operationError}.`,
    };
    return { served: true, sabotage: { failure, takesEffect } };
  }
  if (fault.loseReply) return { served: takesEffect ?? true, reply: 'reset' };
  if (fault.hang) return { served: takesEffect ?? false, reply: 'hang' };
  const message = fault.message ?? reason ?? STATUS_CODES[status] ?? 'Error';
  return {
    served: takesEffect ?? false,
    reply: new ComputeError(status, message, reason).response,
  };
}
