import { isUtf8 } from 'node:buffer';
import { readBytes } from '../../../config/files/read.ts';
import type { Ec2Settings } from '../settings.ts';
import type { KeyReader } from './reader.ts';

const FILE = 'userdata_file';
const TEMPLATE = 'userdata_template';
export const USER_DATA_KEYS = ['userdata', FILE, TEMPLATE];

const MOST_BYTES = 16_384;

type UserData = Pick<Ec2Settings, 'userData' | 'isUserDataBinary'>;
/** Returns undefined after reporting the template's fault. */
export type Render = (key: string, source: string) => string | undefined;

export function readUserData(keys: KeyReader, render: Render | undefined): UserData {
  const path = keys.path(FILE) || undefined;
  const key = path ? FILE : 'userdata';
  if (path && keys.has('userdata')) {
    keys.warnNoEffect('userdata', `"${FILE}" wins. Remove "userdata", or write "${FILE}: null".`);
  }
  const content = path ? readFile(keys, path) : keys.textUnlessOff('userdata');
  if (content === undefined) return {};
  if (typeof content !== 'string') {
    checkSize(keys, key, content.length);
    return { userData: content.toString('base64'), isUserDataBinary: true };
  }

  const text = isTemplate(keys) ? render?.(key, content) : content;
  if (!text) return {};
  checkSize(keys, key, Buffer.byteLength(text));
  return { userData: text };
}

/** Gives the text that is sent, under the key that it comes from. */
export function textsOf(
  keys: KeyReader,
  { userData, isUserDataBinary }: UserData,
): Record<string, string> {
  return userData && !isUserDataBinary ? { [keys.path(FILE) ? FILE : 'userdata']: userData } : {};
}

export function templateIn(keys: KeyReader): string | undefined {
  const path = keys.path(FILE);
  const content = path ? readFile(keys, path) : keys.textUnlessOff('userdata');
  return typeof content === 'string' ? content : undefined;
}

/** What is not text, such as a gzip file, stays as it is. */
function readFile(keys: KeyReader, path: string): string | Buffer | undefined {
  const bytes = readBytes(path);
  if ('problem' in bytes) {
    keys.error(FILE, 'Unreadable file', `"${FILE}" is ${path}, but ${bytes.problem}.`);
    return undefined;
  }
  if (!isUtf8(bytes) || bytes.includes(0)) return bytes;
  // A script does not run with a byte-order mark, or with the line ends of Windows.
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
}

function isTemplate(keys: KeyReader): boolean {
  if (keys.source.raw(TEMPLATE) === false) return false;
  const renderer = keys.text(TEMPLATE);
  if (renderer === undefined || renderer === 'jinja') return renderer === 'jinja';
  keys.unsupported(TEMPLATE, `User data is rendered by jinja, or with False not at all.`);
  return false;
}

function checkSize(keys: KeyReader, key: string, bytes: number): void {
  if (bytes <= MOST_BYTES) return;
  keys.error(
    key,
    'User data too large',
    `EC2 takes ${MOST_BYTES} bytes of user data, and "${key}" gives ${bytes}. Compress it with gzip and name that in "${FILE}", or have it fetch the rest.`,
  );
}
