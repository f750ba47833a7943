import { type Diagnostic, hasErrors } from './diagnostic.ts';

export interface RefusalDetails {
  /** These are all the faults that were found in the files. */
  diagnostics?: Diagnostic[];
  /** These are the providers that could not be asked. */
  problems?: { message: string }[];
}

/** A request that was turned down before anything changed. */
export class RefusedError extends Error {
  override readonly name = 'RefusedError';
  /**
   * `request`: the request is at fault. `missing`: it names something that does not exist.
   * `state`: what has happened before stands in its way. `cloud`: a cloud did not answer as needed.
   * `scope`: it asks for what the caller's scope does not cover.
   */
  readonly blame: 'request' | 'missing' | 'state' | 'cloud' | 'scope';
  readonly details: RefusalDetails;

  constructor(blame: RefusedError['blame'], message: string, details: RefusalDetails = {}) {
    super(message);
    this.blame = blame;
    this.details = details;
  }
}

/** Refuses a request whose files have errors. */
export function refuseErrors(diagnostics: Diagnostic[]): void {
  if (!hasErrors(diagnostics)) return;
  const [first, ...others] = diagnostics.filter(({ severity }) => severity === 'error');
  const more = others.length > 0 ? ` See "diagnostics" for ${others.length} more.` : '';
  throw new RefusedError('request', `${first?.summary}: ${first?.detail}${more}`, { diagnostics });
}
