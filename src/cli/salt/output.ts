import { appendFileSync, openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { CallOutcome } from '../../app/functions/call.ts';
import { badInput, describeError, EXIT, Exit } from '../exit.ts';
import { isShown } from '../log.ts';
import { OUTPUTTERS } from '../render/outputters/index.ts';
import { nested } from '../render/outputters/nested.ts';
import type { Outputter, Result } from '../render/outputters/outputter.ts';
import { isTerminal, paintFor } from '../render/paint.ts';
import { print, sayError, sayWarning } from '../streams.ts';

interface OutputOptions {
  format?: string;
  indent?: number;
  /** Takes the result in place of standard output. */
  file?: string;
  append?: boolean;
}

export type Output = Pick<ResultWriter, 'summaryIsEnough' | 'result' | 'tell' | 'confirm'>;

/** Writes what salt-cloud puts on standard output: the plan, the question and the result. */
export class ResultWriter {
  private readonly outputter: Outputter;
  private readonly indent: number | undefined;
  private readonly file: number | undefined;
  /** A person who asked for no format is better served by the summary than by every node's data. */
  readonly summaryIsEnough: boolean;

  constructor({ format, indent, file, append }: OutputOptions) {
    const outputter = OUTPUTTERS.get(format ?? 'nested');
    if (!outputter) {
      const known = [...OUTPUTTERS.keys()].join(', ');
      sayWarning(`There is no outputter "${format}", so nested is used. The choices: ${known}.`);
    }
    this.outputter = outputter ?? nested;
    this.indent = indent;
    this.file = file === undefined ? undefined : openOutputFile(file, append);
    const isWatched =
      isShown('warning') && isTerminal(process.stdout) && isTerminal(process.stderr);
    this.summaryIsEnough = isWatched && format === undefined && file === undefined;
  }

  async result(result: Result): Promise<void> {
    const paint = paintFor(this.file === undefined ? process.stdout : undefined);
    const text = this.outputter.render(result, paint, this.indent);
    if (this.file === undefined) await print(text);
    else appendFileSync(this.file, text);
  }

  /** Prints text for a person, and keeps it out of any result that a program parses. */
  async tell(text: string): Promise<void> {
    if (this.outputter.exclusive) process.stderr.write(text);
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

/** Opened before anything is done, so that no result is lost and no stale one is left. */
function openOutputFile(path: string, append: boolean | undefined): number {
  try {
    return openSync(path, append ? 'a' : 'w');
  } catch (error) {
    throw badInput(`Cannot write the output file: ${describeError(error)}`);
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

/** Says what went wrong with a call about `subject`, and gives the value for the result. */
export function tellOutcome(subject: string, outcome: CallOutcome): unknown {
  for (const warning of outcome.warnings) sayWarning(`${subject}: ${warning}`);
  if ('result' in outcome) return outcome.result;
  sayError(`${subject}: ${outcome.failure.message}`);
  return { Error: outcome.failure.message };
}

export function statusOf(outcomes: CallOutcome[]): number {
  const isDone = outcomes.every((outcome) => 'result' in outcome && outcome.result !== false);
  return isDone ? EXIT.done : EXIT.failed;
}
