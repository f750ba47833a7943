/** A request that was turned down before anything changed. */
export class RefusedError extends Error {
  override readonly name = 'RefusedError';
  /** Whether the request is at fault, or what the cloud answered. */
  readonly blame: 'request' | 'cloud';

  constructor(blame: 'request' | 'cloud', message: string) {
    super(message);
    this.blame = blame;
  }
}
