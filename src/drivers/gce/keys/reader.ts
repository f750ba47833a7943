import { CheckedReader, type NameRule } from '../../kit/checked-reader.ts';

export type { NameRule };

export const RESOURCE_NAME: NameRule = {
  pattern: /^[a-z](?:[-a-z\d]{0,61}[a-z\d])?$/,
  advice:
    '1 to 63 lower-case letters, digits and dashes, starting with a letter and not ending in a dash',
};

export class KeyReader extends CheckedReader {
  protected readonly cloud = 'GCE';

  override checkName(key: string, what: string, name: string, rule = RESOURCE_NAME): boolean {
    return super.checkName(key, what, name, rule);
  }
}
