/** A first-come queue that lets callers through while its owner has room. */
export class WaitQueue {
  private readonly takePlace: () => boolean;
  private readonly queue: { pass: () => void; refuse: (error: Error) => void }[] = [];

  /** `takePlace` counts one more caller in and returns true, or returns false when full. */
  constructor(takePlace: () => boolean) {
    this.takePlace = takePlace;
  }

  enter(): Promise<void> {
    return new Promise((pass, refuse) => {
      this.queue.push({ pass, refuse });
      this.admit();
    });
  }

  /** The owner calls this whenever there may be more room. */
  admit(): void {
    while (this.queue.length > 0 && this.takePlace()) this.queue.shift()?.pass();
  }

  refuseAll(error: Error): void {
    for (const { refuse } of this.queue.splice(0)) refuse(error);
  }
}
