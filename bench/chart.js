const WIDTH = 640;
const HEIGHT = 360;
const PLOT = { left: 56, right: 470, top: 24, bottom: 310 };
const COLOURS = ['#6b7280', '#1d6fd1', '#0f8a5f', '#c2410c'];

const text = (x, y, content, attributes = '') =>
  `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" ${attributes}>${content}</text>`;

/** Seconds against machines, as SVG. `series` is a list of `{name, points: [{count, seconds}]}`. */
export function drawChart(series) {
  const points = series.flatMap((one) => one.points);
  const counts = [...new Set(points.map(({ count }) => count))];
  const mostSeconds = Math.ceil(Math.max(...points.map(({ seconds }) => seconds)) / 10) * 10;
  const [fewest, most] = [Math.min(...counts), Math.max(...counts)];
  const xOf = (count) =>
    PLOT.left + ((PLOT.right - PLOT.left) * Math.log(count / fewest)) / Math.log(most / fewest);
  const yOf = (seconds) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * seconds) / mostSeconds;

  const parts = [];
  for (let seconds = 0; seconds <= mostSeconds; seconds += 10) {
    const y = yOf(seconds);
    parts.push(`<path d="M${PLOT.left} ${y.toFixed(1)}H${PLOT.right}" stroke="#e5e7eb"/>`);
    parts.push(text(PLOT.left - 8, y + 4, `${seconds} s`, 'text-anchor="end"'));
  }
  for (const count of counts) {
    parts.push(
      text(xOf(count), PLOT.bottom + 18, count.toLocaleString('en'), 'text-anchor="middle"'),
    );
  }
  const caption = 'Machines, each with a static address, on the emulator (log scale)';
  parts.push(text((PLOT.left + PLOT.right) / 2, HEIGHT - 10, caption, 'text-anchor="middle"'));

  for (const [index, { name, points: own }] of series.entries()) {
    const colour = COLOURS[index];
    const places = own.map(({ count, seconds }) => [
      xOf(count).toFixed(1),
      yOf(seconds).toFixed(1),
    ]);
    parts.push(
      `<polyline points="${places.join(' ')}" fill="none" stroke="${colour}" stroke-width="2"/>`,
    );
    for (const [x, y] of places) parts.push(`<circle cx="${x}" cy="${y}" r="3" fill="${colour}"/>`);
    parts.push(text(PLOT.right + 24, PLOT.top + 10 + index * 20, name, `fill="${colour}"`));
  }

  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="sans-serif" font-size="12" fill="#374151">
<title>Time to create a map, against its size</title>
<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>
${parts.join('\n')}
</svg>
`;
}
