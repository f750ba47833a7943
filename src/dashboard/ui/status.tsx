/** The most urgent first. */
const TONES = {
  bad: 'failed unreachable blocked destroy failing missing',
  warn: 'reconnecting unknown stale suspended skipped abandoned replace drifted unlisted paused unattended unready unfinished',
  good: 'live running succeeded ok create created start started ready adopt adopted updated replaced restored rebooted called',
  busy: 'connecting pending working draining changing queued update changed repairing probe being starting stopping rebooting',
  quiet: '',
};

const TONE_OF = new Map(
  Object.entries(TONES).flatMap(([tone, words]) => words.split(' ').map((word) => [word, tone])),
);

/** A status of several words, such as `being made`, goes by its first. */
export const toneOf = (status: string): string =>
  TONE_OF.get(status.split(' ')[0] ?? '') ?? 'quiet';

const urgencyOf = (status: string) => Object.keys(TONES).indexOf(toneOf(status));

export const byUrgency = (a: string, b: string): number =>
  urgencyOf(a) - urgencyOf(b) || a.localeCompare(b);

/** The word always stands beside the colour. */
export function Status({ value, tone = toneOf(value) }: { value: string; tone?: string }) {
  return <span class={`status ${tone}`}>{value}</span>;
}
