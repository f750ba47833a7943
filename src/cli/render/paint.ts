import { styleText } from 'node:util';

export type Colour = 'red' | 'green' | 'yellow' | 'cyan' | 'dim' | 'bold';
export type Paint = (colour: Colour, text: string) => string;

export const noPaint: Paint = (_colour, text) => text;

/** Tells whether a person is watching, on a terminal that can redraw. */
export function isTerminal(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && process.env.TERM !== 'dumb';
}

let chosen: boolean | undefined;

/** Beats the terminal and NO_COLOR. Undefined leaves the choice to them. */
export function chooseColour(isWanted: boolean | undefined): void {
  chosen = isWanted;
}

/** Without a stream, the paint is for a file. */
export function paintFor(stream?: NodeJS.WriteStream): Paint {
  const isSuitable = stream !== undefined && isTerminal(stream) && !process.env.NO_COLOR;
  if (!(chosen ?? isSuitable)) return noPaint;
  return (colour, text) => styleText(colour, text, { validateStream: false });
}
