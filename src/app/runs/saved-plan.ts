/** The file of `plan --save`: a review that can be read by anybody, and held against a later one. */
import { z } from 'zod';
import { parseJson } from '../../base/json.ts';
import { groupBy } from '../../base/collections.ts';
import { hexDigestOf } from '../../base/digest.ts';
import { RefusedError } from '../../base/refused.ts';
import { someOf } from '../../base/wording.ts';
import { RunRequestBody } from './request-schema.ts';
import { compareReviews } from '../review/compare.ts';
import { hiddenValuesOf, Hider, Seal, type HiddenValue } from '../review/hiding.ts';
import { Review } from '../api/schemas/review.ts';
import { workOf } from '../review/review.ts';

/** Raise this whenever an older release would misread a file, or overlook a part of it. */
const FORMAT = 1;
export const KEY_VARIABLE = 'CLOUDCTL_PLAN_KEY';
const SAVE_AGAIN = 'Save the plan again with "cloudctl plan --save".';

/** A map has a path, or else the name under which a daemon holds it. */
const SavedMap = z.union([
  z.object({ path: z.string().min(1), relative_to: z.enum(['config_dir', 'working_dir']) }),
  z.object({ name: z.string().min(1) }),
]);

const SavedPlan = z.strictObject({
  cloudctl_plan: z.literal(FORMAT),
  saved_at: z.string(),
  map: SavedMap.nullable(),
  ...Review.shape,
  hidden: Seal,
  checksum: z.string(),
});

export type SavedMap = z.infer<typeof SavedMap>;
export type SavedPlan = z.infer<typeof SavedPlan>;

/** This holds even for a plan that was cut off, or whose keys were sorted. */
export const looksSaved = (text: string): boolean =>
  /^\s*\{/.test(text) && text.includes('"cloudctl_plan"');

/** The checksum ignores layout and the order of keys. It finds accidents, and is no signature. */
function checksumOf(content: object): string {
  const inOrder = (_: string, value: unknown) =>
    typeof value === 'object' && value !== null && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
      : value;
  return hexDigestOf(JSON.stringify(content, inOrder), 64);
}

export async function formatSavedPlan(review: Review, map: SavedMap | null, key?: string) {
  const work = workOf(review);
  const hider = await Hider.open(key);
  const hidden = hiddenValuesOf(work, work);
  const content = {
    cloudctl_plan: FORMAT,
    saved_at: new Date().toISOString(),
    map,
    ...hider.hide(work),
    hidden: await hider.seal(hidden),
  };
  const text = `${JSON.stringify({ ...content, checksum: checksumOf(content) }, undefined, 2)}\n`;
  return { text, warnings: key === undefined ? warnOfShortValues(hidden) : [] };
}

/** With no script or file among them, the hidden values may together be no harder to guess than one. */
function warnOfShortValues(hidden: HiddenValue[]): string[] {
  if (hidden.length === 0 || hidden.some(({ long }) => long)) return [];
  const keys = someOf([...new Set(hidden.map(({ key }) => key))]);
  return [
    `Whoever reads the saved plan could slowly test guesses at these values, all at once: ${keys}. If one is a secret, take it from sdb, or set ${KEY_VARIABLE}.`,
  ];
}

/** Refuses whatever is not a whole, unchanged plan of this format. `name` is the file's. */
export function parseSavedPlan(text: string, name: string): SavedPlan {
  const refusal = (fault: string, advice = SAVE_AGAIN) =>
    new RefusedError('request', `${name} ${fault}. ${advice}`);
  if (text.trim() === '') throw refusal('is empty');
  const data = parseJson(text);
  if (data === undefined && looksSaved(text)) throw refusal('is cut off or damaged');
  const { checksum, ...content } = (data ?? {}) as Record<string, unknown>;
  const { cloudctl_plan: format } = content;
  if (typeof format !== 'number') {
    throw refusal('is not a saved plan', 'Write one with "cloudctl plan --save FILE".');
  }
  const byNewer = () =>
    refusal('was saved by a newer release', 'Upgrade cloudctl, or save the plan with this one.');
  if (format > FORMAT) throw byNewer();
  if (checksum !== checksumOf(content)) throw refusal('has been changed since it was saved');

  const saved = SavedPlan.safeParse(data);
  const source = saved.data?.map && { map_name: 'map' };
  if (!RunRequestBody.safeParse({ ...saved.data?.options, ...source }).success) throw byNewer();
  return data as SavedPlan;
}

/** Gives the request that plans afresh. */
export function requestFor({ options, machines }: Review): RunRequestBody {
  return {
    ...(options as RunRequestBody),
    // Left to itself, a canary would go on to other machines once the planned ones are done.
    canary_among: options.canary ? machines.map(({ name }) => name) : undefined,
    dry_run: true,
    review: true,
  };
}

/** Refuses a key that is missing or wrong. The result says how a review departs from the saved one. */
export async function openSavedPlan(saved: SavedPlan, key: string | undefined) {
  const { salt, key_check: keyCheck, digest } = saved.hidden;
  const hider = await Hider.open(keyCheck === null ? undefined : key, salt);
  if (hider.keyCheck !== keyCheck) {
    const fault = key === undefined ? 'which is not set here' : 'and it has another value here';
    throw new RefusedError('request', `The plan was saved with ${KEY_VARIABLE}, ${fault}.`);
  }

  return async (review: Review): Promise<string[]> => {
    const { additions, differences } = compareReviews(saved, hider.hide(review), true);
    const added = additions.length > 0 ? [`It would now also ${someOf(additions)}.`] : [];
    if (added.length + differences.length > 0) return [...added, ...differences];
    const hidden = hiddenValuesOf(review, saved);
    return (await hider.seal(hidden)).digest === digest ? [] : describeSuspects(hidden);
  };
}

function describeSuspects(hidden: HiddenValue[]): string[] {
  // A change of a long value has nearly always been named by now.
  const likeliestFirst = hidden.toSorted((one, other) => Number(one.long) - Number(other.long));
  const suspects = [...groupBy(likeliestFirst, ({ key }) => key)].map(
    ([key, values]) =>
      `  ${key}, of ${someOf(values.map(({ subject }) => subject))}${values[0]?.long ? ' (unlikely)' : ''}`,
  );
  return [
    `One of these hidden values has changed. With ${KEY_VARIABLE}, a plan can tell which.`,
    ...suspects,
  ];
}
