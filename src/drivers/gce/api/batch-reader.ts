import { isFailure } from '../../contract/errors.ts';

/** Up to this many names are read singly. */
const FEW = 3;
const SHORTEST_GAP_MS = 40;
/** Keeps the URL well inside what Google's front ends accept. */
const LONGEST_FILTER = 2000;

export interface NamedCollection<T> {
  get(scope: string, name: string): Promise<T | undefined>;
  list(scope: string, filter: string): AsyncIterable<{ items?: T[] | null }>;
}

interface Question<T> {
  name: string;
  /** Whether absence from a listing is answer enough. A listing can lag behind a get. */
  likelyAbsent: boolean;
  answer: (result: Promise<T | undefined> | T | undefined) => void;
}

/** Reads resources by name, many with one listing. No answer is older than its question. */
export class BatchReader<T extends { name?: string | null }> {
  private readonly collection: NamedCollection<T>;
  private readonly waiting = new Map<string, Question<T>[]>();
  private readonly lastReadAt = new Map<string, number>();
  private canList = true;

  constructor(collection: NamedCollection<T>) {
    this.collection = collection;
  }

  read(scope: string, name: string, likelyAbsent = false): Promise<T | undefined> {
    return new Promise((answer) => this.batchOf(scope).push({ name, likelyAbsent, answer }));
  }

  private batchOf(scope: string): Question<T>[] {
    const open = this.waiting.get(scope);
    if (open) return open;

    const batch: Question<T>[] = [];
    const delay = (this.lastReadAt.get(scope) ?? -Infinity) + SHORTEST_GAP_MS - performance.now();
    this.waiting.set(scope, batch);
    setTimeout(
      () => {
        this.waiting.delete(scope);
        this.lastReadAt.set(scope, performance.now());
        for (const chunk of chunksOf(batch)) void this.answer(scope, chunk);
      },
      Math.max(0, delay),
    );
    return batch;
  }

  private async answer(scope: string, questions: Question<T>[]): Promise<void> {
    const listed = questions.length > FEW ? await this.list(scope, questions) : undefined;
    for (const { name, likelyAbsent, answer } of questions) {
      const found = listed?.get(name);
      if (found || (listed && likelyAbsent)) answer(found);
      else answer(this.collection.get(scope, name));
    }
  }

  /**
   * Resolves to undefined when the listing fails. Single reads then give each caller an answer or
   * an error.
   */
  private async list(scope: string, questions: Question<T>[]): Promise<Map<string, T> | undefined> {
    if (!this.canList) return undefined;
    const filter = `name eq (${questions.map(({ name }) => name).join('|')})`;
    const found = new Map<string, T>();
    try {
      for await (const { items } of this.collection.list(scope, filter)) {
        for (const item of items ?? []) found.set(item.name ?? '', item);
      }
      return found;
    } catch (error) {
      if (isFailure(error, 'denied', 'invalid')) this.canList = false;
      return undefined;
    }
  }
}

function chunksOf<T>(questions: Question<T>[]): Question<T>[][] {
  const chunks: Question<T>[][] = [];
  let length = Infinity;
  for (const question of questions) {
    if (length + question.name.length > LONGEST_FILTER) {
      chunks.push([]);
      length = 0;
    }
    chunks.at(-1)?.push(question);
    length += question.name.length + 1;
  }
  return chunks;
}
