/** Everything in which a guest's config departs from its spec. The node that it is on is no part of that. */
import { propertiesOf, tagsOf, type Guest } from '../guest.ts';
import { withMark, withoutMark } from '../marks.ts';
import { PREFIX_DEFAULT, type ProxmoxSettings } from '../settings.ts';
import { setting, type ConfigChange } from './change.ts';
import { parameterChanges } from './parameters.ts';

export function changesOf(written: ProxmoxSettings, guest: Guest): ConfigChange[] {
  const settings = withoutDefaults(written, guest);
  if (settings.technology !== guest.type) {
    return [fixed('technology', settings.technology, guest.type)];
  }
  return [
    ...originChanges(settings, guest),
    ...tagChanges(settings, guest),
    ...noteChanges(settings, guest),
    ...parameterChanges(settings, guest),
  ];
}

function fixed(field: string, wanted: unknown, found: unknown): ConfigChange {
  return { field, wanted, found, remedy: 'replace' };
}

/** What is settled when a guest is made. Only the mark of one that cloudctl made tells its source. */
function originChanges({ vmid, clone, parameters }: ProxmoxSettings, guest: Guest): ConfigChange[] {
  const changes: ConfigChange[] = [];
  if (vmid !== undefined && vmid !== guest.vmid) changes.push(fixed('vmid', vmid, guest.vmid));

  const { source, image } = guest.mark ?? {};
  const template = image?.includes(':') ? image : undefined;
  const found = source ?? template;
  const wanted = clone ? String(clone.vmid) : parameters['ostemplate'];
  if (wanted !== undefined && found !== undefined && found !== wanted) {
    changes.push(fixed(parameters['ostemplate'] ? 'image' : 'clone_from', wanted, found));
  }

  const { unprivileged } = parameters;
  const present = guest.config['unprivileged'] ?? '0';
  if (template && unprivileged !== undefined && unprivileged !== present) {
    changes.push(fixed('unprivileged', unprivileged, present));
  }
  return changes;
}

/** Others tag guests too, so only the tags that cloudctl has set are removed. */
function tagChanges({ tags = [] }: ProxmoxSettings, { config, mark }: Guest): ConfigChange[] {
  const own = tagsOf(mark?.tags);
  const present = tagsOf(config['tags']);
  const found = [...new Set(present.map(lowerCase))].toSorted();
  const added = tags.filter((tag) => !found.includes(tag));
  const dropped = own.filter((tag) => found.includes(tag) && !tags.includes(tag));
  if (added.length === 0 && dropped.length === 0) return [];

  const modified = [...present.filter((tag) => !dropped.includes(lowerCase(tag))), ...added];
  const wanted = [...new Set(modified.map(lowerCase))].toSorted();
  const edit = setting('tags', modified.toSorted().join(';') || null);
  const remark = { tags: tags.filter((tag) => own.includes(tag) || added.includes(tag)).join(',') };
  return [{ field: 'tags', wanted, found, remedy: 'in-place', edit, remark }];
}

const lowerCase = (tag: string) => tag.toLowerCase();

/** The server drops the spaces at the end of a line. */
const textOf = (description: string) =>
  withoutMark(description)
    .replaceAll(/[^\S\n]+$/gm, '')
    .trim();

/** The user's text, and the address that the mark holds for queries. */
function noteChanges({ description, addressing }: ProxmoxSettings, guest: Guest): ConfigChange[] {
  const { config, mark } = guest;
  const changes: ConfigChange[] = [];
  const add = (
    field: string,
    wanted = '',
    found = '',
    how: Pick<ConfigChange, 'edit' | 'remark'>,
  ) => {
    if (wanted === found) return;
    changes.push({
      field,
      wanted: wanted || null,
      found: found || null,
      remedy: 'in-place',
      ...how,
    });
  };

  if (description !== undefined) {
    const edit = setting('description', (mark ? withMark(description, mark) : description) || null);
    add('description', textOf(description), textOf(config['description'] ?? ''), { edit });
  }
  const { fixed: address, useDns } = addressing;
  if (mark && (address || !useDns))
    add('ip_address', address, mark.address, { remark: { address } });
  return changes;
}

/** A default is for a new guest. One that exists keeps what it has. */
export function withoutDefaults(settings: ProxmoxSettings, { config }: Guest): ProxmoxSettings {
  const { defaults = [] } = settings;
  if (defaults.length === 0) return settings;
  const parameters = { ...settings.parameters };
  if (defaults.includes('unprivileged')) delete parameters['unprivileged'];
  if (parameters['net0'] && config['net0']) {
    parameters['net0'] = cardWithout(defaults, parameters['net0'], config['net0']);
  }
  return { ...settings, parameters };
}

function cardWithout(defaults: string[], wanted: string, present: string): string {
  const found = propertiesOf(present);
  return Object.entries(propertiesOf(wanted))
    .filter(([name]) => !defaults.includes(`net0.${name}`))
    .map(([name, value]) => {
      const keepsPrefix = /^ip6?$/.test(name) && defaults.includes(PREFIX_DEFAULT);
      const prefix = keepsPrefix && /\/\d+$/.exec(found[name] ?? '')?.[0];
      return `${name}=${prefix ? value.replace(/\/\d+$/, prefix) : value}`;
    })
    .join(',');
}
