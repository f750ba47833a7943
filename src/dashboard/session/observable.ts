const BATCH_MS = 100;

/** State that outlives a page. A burst of changes is announced once. */
export class Observable {
  private readonly observers = new Set<() => void>();
  private isNoticeDue = false;

  /** Returns the function that ends it. */
  observe(observer: () => void): () => void {
    this.observers.add(observer);
    return () => this.observers.delete(observer);
  }

  protected changed(): void {
    if (this.isNoticeDue) return;
    this.isNoticeDue = true;
    setTimeout(() => {
      this.isNoticeDue = false;
      for (const observer of this.observers) observer();
    }, BATCH_MS);
  }
}
