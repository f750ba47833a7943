import { printable } from '../base/printable.ts';
import { hideSecrets, PRIVATE_KEY_BEGINS, PRIVATE_KEY_ENDS, spellingsOf } from '../base/secrets.ts';

const TAIL_LINES = 20;
const TAIL_LENGTH = 4000;
const LINE_LENGTH = 8192;
/** Enough is held past the cut to recognise a secret that straddles it. */
const HELD_LENGTH = 2 * LINE_LENGTH;

export interface LineWriter {
  write(text: string): void;
  end(): void;
}

/** All output passes here, a line at a time, so that no secret slips through in two halves. */
export class Transcript {
  private readonly secrets: string[];
  private readonly onOutput: (text: string) => void;
  private tail: string[] = [];

  constructor(secrets: readonly string[], onOutput: (text: string) => void) {
    const lines = secrets.flatMap((secret) => secret.split(/[\r\n]+/));
    // A PEM's frame is no secret, and its public twin shares most of it.
    this.secrets = spellingsOf(lines.filter((line) => !/^-----(BEGIN|END) /.test(line)));
    this.onOutput = onOutput;
  }

  hide(text: string): string {
    return hideSecrets(text, this.secrets, LINE_LENGTH);
  }

  /** A line of our own among the machine's. */
  note(text: string): void {
    this.onOutput(`cloudctl: ${this.hide(text)}\n`);
  }

  /** The last lines of the machine's output since this was last asked. */
  takeTail(): string {
    const tail = this.tail.join('\n').slice(-TAIL_LENGTH).trim();
    this.tail = [];
    return tail;
  }

  /** Returns a writer for one stream of one command. */
  writer(): LineWriter {
    let held = '';
    let isInsideKey = false;

    const publish = (rawLines: string[]) => {
      const lines: string[] = [];
      for (const raw of rawLines) {
        const line = printable(raw).replaceAll('\n', '');
        if (!isInsideKey) lines.push(this.hide(line));
        isInsideKey =
          (isInsideKey || PRIVATE_KEY_BEGINS.test(line)) && !PRIVATE_KEY_ENDS.test(line);
      }
      if (lines.length === 0) return;
      this.tail = [...this.tail, ...lines].slice(-TAIL_LINES);
      this.onOutput(`${lines.join('\n')}\n`);
    };

    return {
      write(text) {
        // A last carriage return is held back, as its newline may be in the next piece.
        const lines = (held + text).split(/\r{0,2}\n|\r(?!\r?$)/);
        held = (lines.pop() ?? '').slice(0, HELD_LENGTH);
        publish(lines);
      },
      end() {
        if (held !== '') publish([held]);
        held = '';
      },
    };
  }
}
