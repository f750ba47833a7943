import { invalid, required } from './errors.ts';
import { NAME, NAME_PATTERN } from './format.ts';
import type { Labels } from './wire.ts';

const MAX_LABELS = 64;
const MAX_TAGS = 64;
const LABEL_KEY = /^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$/u;
const LABEL_VALUE = /^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u;
const METADATA_KEY = /^[\w-]{1,128}$/;
const MAX_METADATA_VALUE_BYTES = 256 * 1024;
const MAX_METADATA_BYTES = 512 * 1024;
const MAX_DESCRIPTION = 2048;

export function checkName(field: string, name: string | undefined): string {
  if (name === undefined) throw required(field);
  if (!NAME.test(name))
    throw invalid(field, name, `Must be a match of regex '(?:${NAME_PATTERN})'`);
  return name;
}

export function checkDescription(description = ''): void {
  if (description.length > MAX_DESCRIPTION) {
    throw invalid(
      'resource.description',
      description,
      `Must be at most ${MAX_DESCRIPTION} characters.`,
    );
  }
}

export function checkLabels(field: string, labels: Labels = {}): void {
  const entries = Object.entries(labels);
  if (entries.length > MAX_LABELS)
    throw invalid(field, '', `At most ${MAX_LABELS} labels are allowed.`);
  for (const [key, value] of entries) {
    if (!LABEL_KEY.test(key))
      throw invalid(field, '', `Label key '${key}' violates format constraints.`);
    if (!LABEL_VALUE.test(value)) {
      throw invalid(field, '', `Label value '${value}' violates format constraints.`);
    }
  }
}

export function checkTags(tags: string[] = []): void {
  if (tags.length > MAX_TAGS)
    throw invalid('resource.tags.items', '', `At most ${MAX_TAGS} tags are allowed.`);
  tags.forEach((tag, index) => checkName(`resource.tags.items[${index}]`, tag));
}

export function checkMetadata(items: { key?: string; value?: string }[] = []): void {
  const seen = new Set<string>();
  let total = 0;
  for (const [index, { key = '', value = '' }] of items.entries()) {
    const field = `resource.metadata.items[${index}]`;
    const bytes = Buffer.byteLength(value);
    if (!METADATA_KEY.test(key)) {
      throw invalid(`${field}.key`, key, "Must be a match of regex '[a-zA-Z0-9-_]{1,128}'");
    }
    if (seen.has(key)) throw invalid(`${field}.key`, key, 'Metadata has duplicate keys.');
    if (bytes > MAX_METADATA_VALUE_BYTES) {
      throw invalid(`${field}.value`, '', `Must be at most ${MAX_METADATA_VALUE_BYTES} bytes.`);
    }
    seen.add(key);
    total += key.length + bytes;
  }
  if (total >= MAX_METADATA_BYTES) {
    throw invalid('resource.metadata', '', `Must be smaller than ${MAX_METADATA_BYTES} bytes.`);
  }
}

/** Gives the first and the last port. */
export function checkPortRange(field: string, range: string): [number, number] {
  const [, from, to = from] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
  const [first, last] = [Number(from), Number(to)];
  if (first <= last && last <= 65_535) return [first, last];
  throw invalid(field, range, 'Must be a port or a range of ports, up to 65535.');
}
