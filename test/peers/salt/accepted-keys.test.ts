/** No key is accepted and then ignored, unless Salt too makes the same machines without it. */
import { expect, test } from 'vitest';
import { MAIN_KEYS } from '../../../src/config/keys/names.ts';
import { changesReading, keysOf, NO_RESULT, SITES } from './support/key-probes.ts';

/** The cases of files.test.ts show each of these at work. */
const FOR_TEMPLATES = `file_roots fileserver_backend file_ignore_glob file_ignore_regex jinja_env
  jinja_trim_blocks jinja_lstrip_blocks allow_undefined use_yamlloader_old`.split(/\s+/);
/** It counts only beside a value that is looked up in Vault, as the tests against Vault show. */
const FOR_LOOKUPS = ['vault'];

const unread = (driver, level, keys) =>
  // Of numbered keys such as net0 to net31, the first stands for all.
  keys.filter(
    (key) =>
      !/[1-9]\d*$/.test(key.replace(/v6$/, '')) &&
      !NO_RESULT.has(key) &&
      !changesReading(driver, level, key),
  );

test('every key of the main file is read, or is known to change no result', () => {
  expect(
    unread(
      'gce',
      'main',
      MAIN_KEYS.filter((key) => ![...FOR_TEMPLATES, ...FOR_LOOKUPS].includes(key)),
    ),
  ).toEqual([]);
});

test.each(Object.keys(SITES))('so is every key of the %s driver', (driver) => {
  const { provider, profile } = keysOf(driver);
  expect([...unread(driver, 'provider', provider), ...unread(driver, 'profile', profile)]).toEqual(
    [],
  );
});
