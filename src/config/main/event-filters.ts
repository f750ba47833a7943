import { RecordReader } from '../keys/reader.ts';
import type { Report } from '../model/report.ts';
import { withKeysApparent, type FoundSecret } from '../keys/secrets.ts';
import type { MachineSpec } from '../model/spec.ts';
import { suggest } from '../../base/suggest.ts';
import {
  describeType,
  isNull,
  mapScalars,
  scalar,
  toPlain,
  type Mapping,
  type Node,
} from '../yaml/tree.ts';

const FILTERED_EVENTS = ['creating', 'requesting', 'created'] as const;

export interface EventRule {
  event: (typeof FILTERED_EVENTS)[number];
  keys: string[];
  useDefaults: boolean;
}

/** Reads the main file's `filter_events`. */
export function readEventRules(main: Mapping, directory: string, report: Report): EventRule[] {
  const asMapping = (key: string, node: Node | undefined) => {
    if (!node || isNull(node)) return undefined;
    if (node.kind === 'mapping') return node;
    report.error(
      node.at,
      'Wrong type',
      `"${key}" must be a mapping, but it is ${describeType(node)}.`,
    );
    return undefined;
  };

  const rules: EventRule[] = [];
  const filters = asMapping('filter_events', main.entries.get('filter_events'));
  for (const [name, node] of filters?.entries ?? []) {
    const event = FILTERED_EVENTS.find((each) => each === name);
    if (!event) {
      report.warn(
        node.at,
        'Key has no effect',
        `Only ${FILTERED_EVENTS.join(', ')} can be filtered, not "${name}".${suggest(name, FILTERED_EVENTS)}`,
      );
      continue;
    }
    const rule = asMapping(name, node);
    if (!rule) continue;
    const reader = new RecordReader(rule, directory);
    rules.push({
      event,
      keys: reader.names('keys') ?? [],
      useDefaults: reader.boolean('use_defaults') ?? true,
    });
    report.include(reader.findings());
    for (const [key, { at }] of rule.entries) {
      if (key === 'keys' || key === 'use_defaults') continue;
      report.warn(
        at,
        'Unknown key',
        `An event filter has "keys" and "use_defaults"; "${key}" is ignored.`,
      );
    }
  }
  return rules;
}

/** A secret that was written as a number becomes a string, since only strings can be hidden. */
export function applyEventRules(
  rules: readonly EventRule[],
  machine: { record: Mapping; reader: RecordReader; secrets: readonly FoundSecret[] },
): MachineSpec['eventFilters'] {
  const secrets = new Set(machine.secrets.map(({ value }) => value));
  const fieldOf = (key: string): [string, unknown][] => {
    const node = machine.record.entries.get(key);
    if (!node || machine.reader.raw(key) === undefined) return [];
    return [
      [
        key,
        toPlain(
          mapScalars(withKeysApparent(key, node), (leaf) =>
            secrets.has(leaf.text) ? scalar(leaf.text, leaf.at) : leaf,
          ),
        ),
      ],
    ];
  };
  return Object.fromEntries(
    rules.map(({ event, keys, useDefaults }) => [
      event,
      { useDefaults, fields: Object.fromEntries(keys.flatMap(fieldOf)) },
    ]),
  );
}
