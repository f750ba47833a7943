import { CheckedReader, type NameRule } from '../../kit/checked-reader.ts';
import type { Named } from '../settings.ts';

const ID_PREFIXES = {
  subnet: 'subnet',
  'security group': 'sg',
  'network interface': 'eni',
  volume: 'vol',
  snapshot: 'snap',
};
type IdKind = keyof typeof ID_PREFIXES;

const idRule = (kind: IdKind): NameRule => ({
  pattern: new RegExp(`^${ID_PREFIXES[kind]}-[\\w-]+$`),
  advice: `an id that starts with "${ID_PREFIXES[kind]}-"`,
});

export class KeyReader extends CheckedReader {
  protected readonly cloud = 'EC2';

  /** Empty text counts as unset, as it does in salt-cloud. */
  text(key: string): string | undefined {
    return this.string(key) || undefined;
  }

  /** False asks for none, and so undoes what a machine has. */
  isOff(key: string): boolean {
    return this.source.raw(key) === false;
  }

  textUnlessOff(key: string): string | undefined {
    return this.isOff(key) ? undefined : this.text(key);
  }

  id(key: string, kind: IdKind): string | undefined {
    const id = this.text(key);
    return id && this.checkName(key, `${kind} id`, id, idRule(kind)) ? id : undefined;
  }

  ids(key: string, kind: IdKind): string[] {
    const ids = this.names(key) ?? [];
    return ids.filter((id) => this.checkName(key, `${kind} id`, id, idRule(kind)));
  }

  /** Reads a list, or one text on its own, which may hold spaces and commas. */
  oneOrMore(key: string): string[] {
    const isList = Array.isArray(this.source.raw(key)) || this.source.isLiteral(key);
    return (isList ? this.stringList(key) : [this.text(key)])?.flatMap((one) => one || []) ?? [];
  }

  /** The id wins over the name. */
  subnet(idKey: string): Named | undefined {
    const [id, name] = [this.id(idKey, 'subnet'), this.text('subnetname')];
    if (id) return { id };
    return name ? { name } : undefined;
  }

  integerWithin(key: string, least: number, most: number): number | undefined {
    const value = this.integer(key);
    if (value === undefined || (value >= least && value <= most)) return value;
    this.error(key, 'Value out of range', `"${key}" must be ${least} to ${most}.`);
    return undefined;
  }

  /** Refuses every other key of a section. `owner` names the section in the middle of a sentence. */
  allowOnly(known: readonly string[], owner: string): void {
    for (const key of this.source.keys().filter((one) => !known.includes(one))) {
      const advice = this.source.suggest(key, known) || ` Its keys are ${known.join(', ')}.`;
      this.error(key, 'Unknown key', `"${key}" is not a key of ${owner}.${advice}`);
    }
  }

  unsupported(key: string, detail: string): void {
    this.error(key, 'Unsupported key', detail);
  }
}
