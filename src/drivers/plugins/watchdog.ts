/** Ends the wait for a plugin's call that hangs. The call itself cannot be stopped. */
import { DriverError } from '../contract/errors.ts';
import type { DriverHost } from '../contract/host.ts';

/** A `request` is one exchange with the cloud. An `operation` is the cloud's work on one write. */
export type Allowance = 'request' | 'operation' | 'function';

type Timeouts = Pick<DriverHost, 'requestTimeoutMs' | 'operationTimeoutMs'>;

const CHECKS = { soonestMs: 100, latestMs: 60_000 };

/** The plugin gave no answer in time, so nothing follows about the cloud. */
export class Hang extends DriverError {
  constructor(message: string) {
    // The call may still be running, so it is not made again at once.
    super('transient', message, { overdue: true });
  }
}

/** Times the calls of one opened driver. */
export class Watchdog {
  private readonly plugin: string;
  private readonly limitsMs: Record<Allowance, number>;
  private callsInHost = 0;
  private inHostSince = 0;
  private inHostMs = 0;

  constructor(plugin: string, { requestTimeoutMs, operationTimeoutMs }: Timeouts) {
    // Each limit leaves room for the timeouts within it, which can say more about what is late.
    const request = 2 * requestTimeoutMs;
    const operation = operationTimeoutMs + request;
    this.plugin = plugin;
    this.limitsMs = { request, operation, function: 2 * operation };
  }

  /**
   * Times one of the plugin's methods. The time does not run while the driver has a call in the
   * host, where it may queue for long behind a rate limit, and where it is timed by itself.
   */
  method<T>(name: string, allowance: Allowance, call: () => T): Promise<Awaited<T>> {
    return this.race(name, allowance, call, () => this.ownTime());
  }

  /** Returns the host with a limit on all the code that the plugin gives it to run. */
  watch(host: DriverHost): DriverHost {
    const timed = <T>(name: string, allowance: Allowance, call: () => Promise<T>) =>
      this.race(name, allowance, call, () => performance.now());
    return {
      ...host,
      read: (call, send) =>
        this.inHost(() => host.read(call, () => timed(call.method, 'request', send))),
      write: (call, send, follow) =>
        this.inHost(() =>
          host.write(
            call,
            () => timed(call.method, 'request', send),
            (accepted) => timed(call.method, 'operation', () => follow(accepted)),
          ),
        ),
      limit: (key, size, work) =>
        this.inHost(() => host.limit(key, size, () => timed(key, 'operation', work))),
    };
  }

  private async inHost<T>(call: () => Promise<T>): Promise<T> {
    if (this.callsInHost++ === 0) this.inHostSince = performance.now();
    try {
      return await call();
    } finally {
      if (--this.callsInHost === 0) this.inHostMs += performance.now() - this.inHostSince;
    }
  }

  private ownTime(): number {
    return (this.callsInHost > 0 ? this.inHostSince : performance.now()) - this.inHostMs;
  }

  private async race<T>(
    name: string,
    allowance: Allowance,
    call: () => T,
    now: () => number,
  ): Promise<Awaited<T>> {
    const limitMs = this.limitsMs[allowance];
    const deadline = now() + limitMs;
    let timer: NodeJS.Timeout | undefined;
    const hang = new Promise<never>((_resolve, reject) => {
      const check = () => {
        const leftMs = deadline - now();
        if (leftMs > 0) {
          timer = setTimeout(check, Math.min(Math.max(leftMs, CHECKS.soonestMs), CHECKS.latestMs));
          return;
        }
        const seconds = limitMs / 1000;
        reject(
          new Hang(`The package "${this.plugin}" gave no answer in ${name} for ${seconds} s.`),
        );
      };
      check();
    });
    try {
      return await Promise.race([call(), hang]);
    } finally {
      clearTimeout(timer);
    }
  }
}
