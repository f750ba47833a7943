import { propertiesOf, type Guest } from '../guest.ts';
import { PREFIX_DEFAULT, type ProxmoxSettings } from '../settings.ts';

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
