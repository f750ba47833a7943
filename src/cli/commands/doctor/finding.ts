import { describeError } from '../../exit.ts';

/** `skipped`: it could not be checked, which is neither good news nor bad. */
export type Status = 'ok' | 'warning' | 'failed' | 'skipped';

export interface Finding {
  check:
    | 'configuration'
    | 'provider'
    | 'deploy'
    | 'playbooks'
    | 'files'
    | 'state'
    | 'redis'
    | 'daemon'
    | 'store';
  status: Status;
  message: string;
  /** Absent when there is nothing to mend, or the message says how. */
  remedy?: string;
}

/** The ways to make a finding of one check. */
export function findingsOf(check: Finding['check']) {
  const withStatus =
    (status: Status) =>
    (message: string, remedy?: string): Finding => ({ check, status, message, remedy });
  return {
    ok: withStatus('ok'),
    warning: withStatus('warning'),
    failed: withStatus('failed'),
    skipped: withStatus('skipped'),
    fromError: (error: unknown, remedy?: string) =>
      withStatus('failed')(describeError(error), remedy),
  };
}
