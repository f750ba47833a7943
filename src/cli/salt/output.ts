import { createInterface } from 'node:readline';
import { EXIT, Exit } from '../exit.ts';
import { OUTPUTTERS } from '../outputters/index.ts';
import { nested } from '../outputters/nested.ts';
import type { Outputter, Result } from '../outputters/outputter.ts';
import { isTerminal, paintFor } from '../paint.ts';
import { print, sayWarning } from '../streams.ts';

/** What salt-cloud puts on standard output: the plan, the question and the result. */
export class Output {
  readonly #outputter: Outputter;
  /** A person who asked for no format is better served by the summary than by every node's data. */
  readonly summaryIsEnough: boolean;

  constructor(format: string | undefined) {
    const outputter = OUTPUTTERS.get(format ?? 'nested');
    if (!outputter) {
      const known = [...OUTPUTTERS.keys()].join(', ');
      sayWarning(`There is no outputter "${format}", so nested is used. The choices: ${known}.`);
    }
    this.#outputter = outputter ?? nested;
    this.summaryIsEnough =
      format === undefined && isTerminal(process.stdout) && isTerminal(process.stderr);
  }

  async result(result: Result): Promise<void> {
    await print(this.#outputter.render(result, paintFor(process.stdout)));
  }

  /** Text for a person, kept out of any result that a program parses. */
  async tell(text: string): Promise<void> {
    if (this.#outputter.exclusive) process.stderr.write(text);
    else await print(text);
  }

  async confirm(planText: string): Promise<boolean> {
    await this.tell(`${planText}\nProceed? [N/y] `);
    const answer = await readLine();
    if (answer === undefined) {
      await this.tell('\n');
      throw new Exit(
        EXIT.failed,
        'The input ended without an answer. Use -y to skip the question.',
      );
    }
    if (!/^y/i.test(answer)) return false;
    await this.tell('... proceeding\n');
    return true;
  }
}

async function readLine(): Promise<string | undefined> {
  const lines = createInterface({ input: process.stdin, terminal: false });
  try {
    for await (const line of lines) return line;
    return undefined;
  } finally {
    lines.close();
  }
}
