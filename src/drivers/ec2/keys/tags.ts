import { MOST_USER_TAGS } from '../tags/marks.ts';
import type { KeyReader } from './reader.ts';

const LONGEST = { key: 127, value: 256 };
/** EC2 allows 50, and the name and cloudctl's marks need the rest. */
const RESERVED = /^(?:aws:|cloudctl-)/i;

export function readTags(keys: KeyReader, key: string): Record<string, string> {
  const tags = keys.stringMapping(key) ?? {};
  for (const [name, value] of Object.entries(tags)) {
    const reserved = RESERVED.exec(name)?.[0];
    if (reserved) {
      keys.invalid(
        key,
        `The tag "${name}" starts with "${reserved}", which is reserved. Rename it.`,
      );
    } else if (name === '' || name.length > LONGEST.key) {
      keys.invalid(key, `A tag's name must have 1 to ${LONGEST.key} characters.`);
    } else if (value.length > LONGEST.value) {
      keys.invalid(key, `The tag "${name}" may have ${LONGEST.value} characters at most.`);
    }
  }
  if (Object.keys(tags).length > MOST_USER_TAGS) {
    keys.invalid(
      key,
      `"${key}" may have ${MOST_USER_TAGS} tags at most, since cloudctl's marks count towards EC2's 50.`,
    );
  }
  return tags;
}

export function readMachineTags(keys: KeyReader, machine: string): Record<string, string> {
  const { Name: name = machine, ...tags } = readTags(keys, 'tag');
  if (name !== machine) {
    keys.warnNoEffect('tag', 'The tag "Name" is always the machine\'s name. Remove it from "tag".');
  }
  return tags;
}

export const MACHINE_NAME = {
  pattern: /^(?!i-[\da-f]{8,17}$)(?!\s)[^\p{Cc}/]{1,200}(?<!\s)$/u,
  advice: 'up to 200 characters, with no slash, no space at either end, and unlike an instance id',
};
