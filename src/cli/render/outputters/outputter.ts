import type { Paint } from '../paint.ts';

export type Result = Record<string, unknown>;

export interface Outputter {
  /** It is true if programs parse the output, so that nothing else may share standard output. */
  exclusive: boolean;
  /** The whole text, with its last newline. A negative `indent` asks for one line. */
  render(result: Result, paint: Paint, indent?: number): string;
}
