/** Compares what an instance runs on, and what it runs as. */
import type { Instance, InstanceMetadataOptionsResponse } from '../api/sdk.ts';
import { isImageId } from '../lookups.ts';
import { zoneOf } from '../machine.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';
import { writeTags } from '../tags/write.ts';
import { asked, BY_REPLACEMENT, check, modifying, sending } from './check.ts';
import type { Check, Mending, Subject } from './check.ts';
import { RECORDS } from '../tags/record.ts';
import { digestOfValue } from './related.ts';

const PROTECTION = 'termination_protection';

export function checkFixedSettings({ settings, instance }: Subject): Check[] {
  const { KeyName, Placement: { Tenancy = 'default', GroupName } = {} } = instance;
  const group = asked(settings, 'placementgroup', settings.placementGroup);
  return [
    ...check(
      'keyname',
      asked(settings, 'keyname', settings.keyName),
      KeyName || null,
      BY_REPLACEMENT,
    ),
    ...check('tenancy', settings.tenancy, Tenancy, BY_REPLACEMENT),
    ...check('placementgroup', group, GroupName || null, BY_REPLACEMENT),
  ];
}

/** An instance that was put back may have been launched from another image than its root volume's. */
export const imageIdOf = (instance: Instance): string | undefined =>
  tagsOf(instance)[MARKS.formerImage] ?? instance.ImageId;

export async function imageNameOf({ instance, related }: Subject): Promise<string | undefined> {
  const recorded = tagsOf(instance)[RECORDS.image];
  return recorded ?? (await related.image(zoneOf(instance), imageIdOf(instance)))?.Name;
}

/** A name stands for a series of images, so an older one is no drift. Nor is one of which nothing is known. */
export async function checkImage(subject: Subject): Promise<Check[]> {
  const { image } = subject.settings;
  const id = imageIdOf(subject.instance);
  if (isImageId(image)) return check('image', image, id, BY_REPLACEMENT);
  const name = await imageNameOf(subject);
  const differs = name !== undefined && name !== image && !patternOf(image).test(name);
  return check('image', image, `${name} (${id})`, { ...BY_REPLACEMENT, differs });
}

/** Reads a value of one of EC2's filters. */
function patternOf(text: string): RegExp {
  const wildcards: Record<string, string> = { '*': '.*', '?': '.?' };
  const literal = (char: string) => `\\u{${char.codePointAt(0)?.toString(16)}}`;
  const source = text.replace(/\\(.)|\*+|./gsu, (match, escaped?: string) =>
    escaped ? literal(escaped) : (wildcards[match.charAt(0)] ?? literal(match)),
  );
  return new RegExp(`^${source}$`, 'su');
}

export async function isProtected({ instance, related }: Pick<Subject, 'instance' | 'related'>) {
  if (instance.InstanceLifecycle === 'spot') return false;
  const updated = (await related.latelyUpdated(instance))[PROTECTION];
  if (updated) return updated.digest === digestOfValue(true);
  const attribute = await related.attribute(instance, 'disableApiTermination');
  return attribute.DisableApiTermination?.Value === true;
}

export async function checkProtection(subject: Subject): Promise<Check[]> {
  const Value = subject.settings.terminationProtection;
  if (Value === undefined) return [];
  return check(PROTECTION, Value, await isProtected(subject), {
    remedy: subject.instance.InstanceLifecycle === 'spot' ? 'replace' : 'in-place',
    mend: modifying(subject, { DisableApiTermination: { Value } }),
    isReadApart: true,
  });
}

export function checkMetadataOptions(subject: Subject): Check[] {
  const { tokens, hopLimit } = subject.settings.metadata;
  const { InstanceId, MetadataOptions: found = {} } = subject.instance;
  const option = (key: string, name: keyof InstanceMetadataOptionsResponse, wanted: unknown) =>
    check(`metadata_options.${key}`, wanted, found[name], {
      remedy: 'in-place',
      mend: sending(subject, 'ModifyInstanceMetadataOptions', { InstanceId, [name]: wanted }),
    });
  return [
    ...option('imdsv2', 'HttpTokens', tokens),
    ...option('hop_limit', 'HttpPutResponseHopLimit', hopLimit),
  ];
}

/** No instance becomes spot or ceases to be, and a request cannot be changed. */
export async function checkSpot(subject: Subject): Promise<Check[]> {
  const { api, settings, instance, related } = subject;
  const spot = asked(settings, 'spot_config', settings.spot);
  if (spot === undefined) return [];
  const market = (isSpot: boolean) => (isSpot ? 'spot' : 'on-demand');
  const isSpot = instance.InstanceLifecycle === 'spot';
  if (!spot || !isSpot) {
    return check('spot_config', market(spot !== null), market(isSpot), BY_REPLACEMENT);
  }

  const request = await related.spotRequest(instance);
  if (!request) return [];
  const { Type, SpotPrice, SpotInstanceRequestId: id = '' } = request;
  const price = spot.maxPrice === undefined ? undefined : Number(spot.maxPrice);
  const found = new Map(Object.entries(tagsOf(request)));
  return [
    ...check(
      'spot_config.type',
      spot.isPersistent ? 'persistent' : 'one-time',
      Type,
      BY_REPLACEMENT,
    ),
    ...check('spot_config.spot_price', price, SpotPrice && Number(SpotPrice), BY_REPLACEMENT),
    ...Object.entries(spot.tags).flatMap(([key, value]) =>
      check(`spot_config.tag.${key}`, value, found.get(key), {
        remedy: 'in-place',
        mend: ({ write }: Mending) =>
          writeTags(api, zoneOf(instance), [id], { [key]: value }, write),
        isReadApart: true,
      }),
    ),
  ];
}

/**
 * EC2 has stopped a spot instance to take the capacity back, or because its start failed. Its request
 * may start it again at any time.
 */
export const isInterrupted = ({ State, StateReason, InstanceLifecycle }: Instance): boolean =>
  InstanceLifecycle === 'spot' &&
  State?.Name === 'stopped' &&
  (StateReason?.Code ?? '').startsWith('Server.');
