/** These must match base.css. */
const FONTS = {
  text: '13px system-ui, sans-serif',
  code: "12px ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace",
};

/** No screen has room for more. */
const MOST_CHARACTERS = 400;
/** This many pixels make up for rounding. */
const SLACK = 2;

const pen = new OffscreenCanvas(0, 0).getContext('2d');
const widths = { text: new Map<string, number>(), code: new Map<string, number>() };

export type Font = keyof typeof FONTS;

/** Adds up the characters' widths in pixels, which is quick enough for every cell of a table. */
export const textWidth = (text: string, font: Font): number =>
  Math.ceil(SLACK + sumOf(text.slice(0, MOST_CHARACTERS), font));

/** Wraps as a browser does: after a space or a hyphen, and anywhere in a word that fills a line. */
export function countLines(text: string, font: Font, width: number): number {
  const room = width - SLACK;
  let lines = 1;
  let used = 0;
  for (const word of text.split(/(?<=\s|-(?!\d))/)) {
    const length = sumOf(word.trimEnd(), font);
    if (used > 0 && used + length > room) [lines, used] = [lines + 1, 0];
    for (const character of word) {
      const more = sumOf(character, font);
      if (used + more > room && /\S/.test(character)) [lines, used] = [lines + 1, 0];
      used += more;
    }
  }
  return lines;
}

function sumOf(text: string, font: Font): number {
  let sum = 0;
  for (const character of text) sum += widths[font].get(character) ?? measure(character, font);
  return sum;
}

function measure(character: string, font: Font): number {
  if (!pen) return 0;
  pen.font = FONTS[font];
  // The page sets all digits equally wide.
  const { width } = pen.measureText(character.replace(/\d/, '0'));
  widths[font].set(character, width);
  return width;
}
