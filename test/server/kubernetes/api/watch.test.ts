import { expect, test } from 'vitest';
import {
  connectTo,
  eventually,
  json,
  resource,
  startServer,
  status,
  watchWith,
} from './support.ts';

const list = (resourceVersion, items, next) =>
  json({ metadata: { resourceVersion, continue: next }, items });
const lineOf = (type, object) => `${JSON.stringify({ type, object })}\n`;
const stream = (text) => (response) => response.writeHead(200).write(text);
const [a, b] = [resource('a', '1'), resource('b', '2')];

test('lists by pages, and goes on from the last bookmark when a watch ends', async () => {
  let open;
  const server = await startServer([list('5', [a], 'more'), list('5', [b]), (one) => (open = one)]);
  const { client, lines } = connectTo(server);
  const { watch, heard } = watchWith(client);
  await eventually(() => open).toBeDefined();

  const bytes = Buffer.from(lineOf('MODIFIED', { ...resource('a', '6'), spec: 'é' }));
  const withinLetter = bytes.indexOf('é') + 1;
  open.write(bytes.subarray(0, withinLetter));
  await eventually(() => lines.at(-1).msg).toBe('Watching a namespace.');
  open.write(bytes.subarray(withinLetter));
  open.end(lineOf('DELETED', b) + lineOf('BOOKMARK', { metadata: { resourceVersion: '9' } }));

  await eventually(() => server.requests.length).toBe(4);
  expect(server.requests.map(({ query }) => query.continue ?? query.resourceVersion)).toEqual([
    undefined,
    'more',
    '5',
    '9',
  ]);
  expect(heard).toEqual(['changed a', 'changed b', 'listed', 'changed a', 'deleted b']);
  expect([...watch.resources.values()].map(({ spec }) => spec)).toEqual(['é']);
});

test.for([
  ['410 as the reply', json(status(410, 'too old'), 410)],
  ['410 in the reply', stream(lineOf('ERROR', status(410, 'too old')))],
  ['a broken connection', (response) => response.destroy()],
  ['a line that is no event', stream('<html>\n')],
  ['silence after the headers', stream(' '), { watchMs: 100, graceMs: 100 }],
  ['no answer at all', () => {}, { watchMs: 100, graceMs: 100 }],
])('works out what it missed after %s', async ([, fault, timing]) => {
  const c = resource('c', '3');
  const server = await startServer([
    list('5', [a, b, c]),
    fault,
    list('8', [resource('b', '7', 'another'), c]),
  ]);
  const { heard } = watchWith(connectTo(server, { timing }).client);
  await eventually(() => heard.slice(4)).toEqual(['deleted a', 'deleted b', 'changed b', 'listed']);
});

test('takes no failure for a deletion, says each cause once, and tells when it is over', async () => {
  const forbidden = (version) => json(status(403, `forbidden to first-token at ${version}`), 403);
  const noCrd = json('404 page not found', 404);
  const server = await startServer([
    list('5', [a, b]),
    forbidden(5),
    noCrd,
    forbidden(16),
    noCrd,
    json('<html>Sign in</html>'),
    json({ metadata: { resourceVersion: '6' } }),
    list('6', [], 'more'),
    json(status(410, 'the continue parameter is too old'), 410),
  ]);
  let answer;
  server.script.push((response) => (answer = response), stream(' '));
  const { client, lines, metrics } = connectTo(server);
  const { watch, heard } = watchWith(client);

  await eventually(() => answer).toBeDefined();
  expect(heard).toEqual(['changed a', 'changed b', 'listed']);
  expect([...watch.resources.keys()]).toEqual(['a', 'b']);
  expect(lines.flatMap(({ error }) => error ?? [])).toEqual([
    expect.stringMatching(/403: forbidden to \[redacted\] at 5.*rbac\.yml/),
    expect.stringMatching(/404.*the CRD is missing/),
    expect.stringMatching(/not one that an API server gives/),
    expect.stringMatching(/410/),
  ]);
  expect(client.isStale).toBe(true);
  expect(await metrics.metrics()).toContain('cloudctl_kubernetes_watching{namespace="shop"} 0');

  list('7', [a, b])(answer);
  await eventually(() => lines.at(-1).msg).toBe('Watching a namespace.');
  expect(server.requests.at(-2).query.continue).toBeUndefined();
  expect(client.isStale).toBe(false);
  await watch.stop();
  expect(await metrics.metrics()).not.toContain('cloudctl_kubernetes_watching{');
});
