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

/** Adds up the characters' widths in pixels, which is quick enough for every cell of a table. */
export function textWidth(text: string, font: keyof typeof FONTS): number {
  let sum = SLACK;
  for (const character of text.slice(0, MOST_CHARACTERS)) {
    sum += widths[font].get(character) ?? measure(character, font);
  }
  return Math.ceil(sum);
}

function measure(character: string, font: keyof typeof FONTS): number {
  if (!pen) return 0;
  pen.font = FONTS[font];
  // The page sets all digits equally wide.
  const { width } = pen.measureText(character.replace(/\d/, '0'));
  widths[font].set(character, width);
  return width;
}
