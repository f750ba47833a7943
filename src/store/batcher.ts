import { setImmediate as nextTurn } from 'node:timers/promises';

/** Bounds how long one batch can hold the store's lock, or Redis's only thread. */
const MAX_BATCH = 2000;

interface Entry<Request, Answer> {
  request: Request;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** Answers in the order of the requests. A rejection fails the whole batch. */
type Serve<Request, Answer> = (requests: Request[]) => Answer[] | Promise<Answer[]>;

/** Serves together what is asked in one turn of the event loop: in order, one batch at a time. */
export class Batcher<Request, Answer> {
  private readonly serve: Serve<Request, Answer>;
  private readonly waiting: Entry<Request, Answer>[] = [];
  private draining: Promise<void> | undefined;

  constructor(serve: Serve<Request, Answer>) {
    this.serve = serve;
  }

  ask(request: Request): Promise<Answer> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ request, resolve, reject });
      this.draining ??= this.drain();
    });
  }

  /** Resolves once every request has its answer. */
  async idle(): Promise<void> {
    await this.draining;
  }

  private async drain(): Promise<void> {
    while (this.waiting.length > 0) {
      await nextTurn();
      const batch = this.waiting.splice(0, MAX_BATCH);
      try {
        const answers = await this.serve(batch.map((entry) => entry.request));
        answers.forEach((answer, index) => batch[index]?.resolve(answer));
      } catch (error) {
        for (const entry of batch) entry.reject(error);
      }
    }
    this.draining = undefined;
  }
}
