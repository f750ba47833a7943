import type { Place } from '../../base/diagnostic.ts';
import { checkOutput, reserve } from '../core/limits.ts';
import { join } from '../python/print.ts';

export interface SourceLine {
  file: string;
  line: number;
}

/** Text of the template itself, whose lines follow the source's, or a printed value, on one line. */
interface Emitter {
  kind: string;
  at: Place;
}

/** A printed value that is the text of a macro or a block, perhaps indented or trimmed since. */
interface Reprint extends Emitter {
  original: TemplateOutput;
}

/** From `firstLine` of the output on, lines come from a chunk that starts on `startLine`. */
interface Span {
  firstLine: number;
  startLine: number;
  emitter: Emitter;
  original?: { output: TemplateOutput; shift: number };
}

const CHUNK_BYTES = 40;

/** Rendered text that knows where each of its lines came from. */
export class TemplateOutput {
  private readonly chunks: string[] = [];
  private readonly emitters: (Emitter | Reprint)[] = [];
  private length = 0;
  private joined: string | undefined;
  private spans: Span[] | undefined;
  private shape: Shape | undefined;

  write(text: string, emitter: Emitter, original?: TemplateOutput): void {
    if (text === '') return;
    this.length += text.length;
    checkOutput(this.length);
    reserve(original ? 8 * CHUNK_BYTES : CHUNK_BYTES);
    this.chunks.push(text);
    this.emitters.push(original ? { kind: 'print', at: emitter.at, original } : emitter);
  }

  /** Ends the writing. */
  text(): string {
    return (this.joined ??= join(this.chunks));
  }

  /** A line belongs to whatever wrote its first visible character. Lines count from 1. */
  sourceOf(line: number): SourceLine | undefined {
    const spans = (this.spans ??= this.findSpans());
    const span = lastStartingBy(spans, line);
    if (!span) return undefined;
    const { emitter, original, startLine } = span;
    const offset = line - startLine;
    const own = {
      file: emitter.at.file,
      line: emitter.at.line + (emitter.kind === 'text' ? offset : 0),
    };
    return original?.output.sourceOf(1 + offset + original.shift) ?? own;
  }

  private findSpans(): Span[] {
    const spans: Span[] = [];
    let line = 1;
    let lineIsBlank = true;
    for (const [index, emitter] of this.emitters.entries()) {
      const chunk = this.chunks[index] ?? '';
      const breaks = countBreaks(chunk);
      if (lineIsBlank || breaks > 0) {
        const original = 'original' in emitter ? emitter.original.alignWith(chunk) : undefined;
        spans.push({
          firstLine: lineIsBlank ? line : line + 1,
          startLine: line,
          emitter,
          original,
        });
      }
      line += breaks;
      const endsBlank = chunk.slice(chunk.lastIndexOf('\n') + 1).trim() === '';
      lineIsBlank = endsBlank && (lineIsBlank || breaks > 0);
    }
    return spans;
  }

  /** Returns undefined when the lines of `reprint` cannot be matched with this output's. */
  alignWith(reprint: string): Span['original'] {
    const own = (this.shape ??= shapeOf(this.text()));
    const other = shapeOf(reprint);
    if (own.innerBreaks !== other.innerBreaks) return undefined;
    return { output: this, shift: own.leadingBreaks - other.leadingBreaks };
  }
}

interface Shape {
  leadingBreaks: number;
  innerBreaks: number;
}

function shapeOf(text: string): Shape {
  const margin = text.slice(0, text.length - text.trimStart().length);
  return { leadingBreaks: countBreaks(margin), innerBreaks: countBreaks(text.trim()) };
}

function countBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count += 1;
  return count;
}

function lastStartingBy(spans: Span[], line: number): Span | undefined {
  let low = 0;
  let high = spans.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((spans[middle]?.firstLine ?? Infinity) <= line) low = middle + 1;
    else high = middle;
  }
  return spans[low - 1];
}
