import type { CloudReply } from '../core/exchange.ts';
import { FaultSource } from '../core/faults.ts';
import { Ec2Error } from './model/errors.ts';
import type { Ec2CloudSettings, ScriptedEc2Fault } from './model/options.ts';

export interface Ec2Fault {
  /** Whether the call does its work. */
  served: boolean;
  /** The client gets this in place of the answer. */
  reply?: CloudReply | Ec2Error | 'hang';
  /** The call does its work only after this long. */
  delayMs?: number;
  /** A launch or a start fails for this reason while it is pending. */
  doom?: string;
}

const BAD_GATEWAY = { status: 502, body: '<html><body><h1>502 Bad Gateway</h1></body></html>' };
const LATE_REASONS = [
  'Server.InsufficientInstanceCapacity',
  'Server.InternalError',
  'Client.InternalError',
];

export class Ec2Faults extends FaultSource<ScriptedEc2Fault> {
  /** The cloud's other random choices come from the same seed. */
  readonly next = (): number => this.random();

  scripted(call: { method: string; name?: string; region: string }): Ec2Fault | undefined {
    const fault = this.takeScripted(
      ({ method, name = call.name, region = call.region }) =>
        method === call.method && name === call.name && region === call.region,
    );
    if (!fault) return undefined;
    const { code = 'InternalError', message = 'The emulator was told to fail this call.' } = fault;
    if (fault.failsLate) return { served: true, doom: fault.failsLate };
    if (fault.arrivesAfterMs)
      return { served: true, reply: 'reset', delayMs: fault.arrivesAfterMs };
    if (fault.loseReply) return { served: fault.takesEffect ?? true, reply: 'reset' };
    const reply = fault.hang ? 'hang' : new Ec2Error(code, message, fault.status);
    return { served: fault.takesEffect ?? false, reply };
  }

  drawn({ faultRates: rates, timings }: Ec2CloudSettings, method: string): Ec2Fault | undefined {
    const hits = this.draw();
    if (hits(rates.errorBefore)) return { served: false, reply: this.serverError() };
    if (hits(rates.errorAfter)) return { served: true, reply: this.serverError() };
    if (hits(rates.resetAfter)) return { served: true, reply: 'reset' };
    if (hits(rates.nonXml)) return { served: this.random() < 0.5, reply: BAD_GATEWAY };
    if (hits(rates.hang)) return { served: this.random() < 0.5, reply: 'hang' };
    if (hits(rates.lateArrival))
      return {
        served: true,
        reply: 'reset',
        delayMs: Math.ceil(this.random() * timings.lateArrivalMs),
      };
    if (hits(rates.lateFailure) && method === 'RunInstances')
      return { served: true, doom: LATE_REASONS[Math.floor(this.random() * LATE_REASONS.length)] };
    return undefined;
  }

  private serverError(): Ec2Error {
    return this.random() < 0.5
      ? new Ec2Error('InternalError', 'An internal error has occurred')
      : new Ec2Error('Unavailable', 'The service is unavailable. Please try again shortly.');
  }
}
