/** Applies `compose`, `groups` and `keyed_groups`, as Ansible's `constructed` plugin does. */
import { toGroupName } from '../../config/keys/ansible-names.ts';
import type { InventoryRules, KeyedRule, Rule } from '../../config/main/inventory.ts';
import type { Findings } from './findings.ts';
import { findCollisions, type Derived, type Groups } from './groups.ts';
import type { Variables } from './inventory.ts';
import { asLiteral, asPlain, isWrapperKey } from './literal.ts';

/** One host, as expressions see it. */
export interface RuleInput {
  name: string;
  names: Variables;
}

export class RuleApplier {
  private readonly rules: InventoryRules;
  private readonly findings: Findings;
  private readonly derived = new Map<KeyedRule, Derived[]>();
  /** Maps each rule to what its first host lacked, or null once any host has given it a value. */
  private readonly lacks = new Map<Rule, string | null>();

  constructor(rules: InventoryRules, findings: Findings) {
    this.rules = rules;
    this.findings = findings;
  }

  /** What is computed may hold text from the cloud, so none of it is a template. */
  compose(host: RuleInput): Variables {
    const entries = this.rules.compose.flatMap((rule) => {
      const value = this.evaluate(rule, host);
      return value === undefined || isWrapperKey(rule.name) ? [] : [[rule.name, asLiteral(value)]];
    });
    return Object.fromEntries(entries);
  }

  group(host: RuleInput, groups: Groups): void {
    for (const rule of this.rules.groups) {
      if (isTrue(this.evaluate(rule, host))) groups.addHost(rule.name, host.name, rule.at);
    }
    for (const rule of this.rules.keyedGroups) {
      const derived = this.derived.get(rule) ?? [];
      this.derived.set(rule, derived);
      for (const group of this.keyedGroupsOf(rule, host)) {
        const name = toGroupName(group.text);
        derived.push(group);
        groups.addHost(name, host.name, rule.at);
        if (rule.parent !== undefined) groups.addChild(rule.parent, name, rule.at);
      }
    }
  }

  /** Reports what shows only over all hosts. */
  finish(): void {
    for (const [{ at }, derived] of this.derived) {
      for (const collision of findCollisions(derived).values()) {
        this.findings.error('Groups collide', collision, undefined, at);
      }
    }
    for (const [{ at }, lack] of this.lacks) {
      if (lack) this.findings.warn(`No host has what the expression reads. ${lack}`, undefined, at);
    }
  }

  private keyedGroupsOf(rule: KeyedRule, host: RuleInput): Derived[] {
    const value = this.evaluate(rule, host);
    if (value === undefined || value === null) return [];
    const { lead, separator, defaultValue, hasTrailingSeparator } = rule;
    const named = (text: string, origin = text) => ({
      text: lead + text,
      origin: JSON.stringify(origin),
    });

    if (typeof value === 'string') {
      const text = value || defaultValue;
      return text ? [named(text)] : [];
    }
    if (typeof value !== 'object' || !Object.values(value).every(isScalar)) {
      const detail =
        'A "key" must give text, or a list or mapping of texts. For a number, add |string.';
      this.findings.error('Expression failed', detail, host.name, rule.at);
      return [];
    }
    if (Array.isArray(value)) return value.map((item) => named(`${item}` || (defaultValue ?? '')));
    return Object.entries(value).map(([key, item]) => {
      const text = `${item}` || (defaultValue ?? '');
      const isTrimmed = text === '' && !hasTrailingSeparator;
      return named(isTrimmed ? key : key + separator + text, `${key}=${text}`);
    });
  }

  /** Returns undefined when the rule does not apply to the host. */
  private evaluate(rule: Rule, { name, names }: RuleInput): unknown {
    const result = rule.expression.evaluate((key) =>
      Object.hasOwn(names, key) ? asPlain(names[key]) : undefined,
    );
    if (result.kind === 'value') {
      this.lacks.set(rule, null);
      return result.value;
    }
    if (result.kind === 'failed' || this.rules.isStrict) {
      this.findings.error('Expression failed', result.problem, name, rule.at);
    } else if (!this.lacks.has(rule)) {
      this.lacks.set(rule, result.problem);
    }
    return undefined;
  }
}

const isScalar = (value: unknown): boolean => typeof value !== 'object';

/** As in Python, an empty list or mapping is false. */
function isTrue(value: unknown): boolean {
  return typeof value === 'object' && value !== null
    ? Object.keys(value).length > 0
    : Boolean(value);
}
