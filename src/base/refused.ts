/** A request that was turned down before anything changed. */
export class RefusedError extends Error {
  override readonly name = 'RefusedError';
  /** Whether the request is at fault, what has happened before it, or what the cloud answered. */
  readonly blame: 'request' | 'state' | 'cloud';

  constructor(blame: RefusedError['blame'], message: string) {
    super(message);
    this.blame = blame;
  }
}
