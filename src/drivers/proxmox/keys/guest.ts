/** What a guest is called, what it is marked with, and the parameters that are passed on. */
import type { SettingsReader } from '../../../config/model/dialect.ts';
import type { ApiParameters, ProxmoxSettings, Technology } from '../settings.ts';
import { impliedInterfaceDefaults, readImpliedInterface, warnOfIdleGateway } from './addressing.ts';
import { ignore, refuse, take, type Given, type GuestRequest } from './request.ts';
import { IDENTIFYING_PARAMETERS, REFUSED_PARAMETERS, SCHEMAS } from './schema.ts';
import {
  asFlagIfOne,
  has,
  invalid,
  isDnsName,
  missing,
  plainSshKeys,
  splitTags,
  TAG,
  TAG_RULE,
} from './values.ts';

const SIZE = /^(?<amount>\d+(?:\.\d+)?)\s*(?:(?<unit>[KMGT])(?:i?B)?)?$/i;

/** A machine is sought by its name, so a guest of another name would be made again by every run. */
export function checkName(
  reader: SettingsReader,
  name: string,
  { clone, values }: GuestRequest,
): void {
  if (!isDnsName(name)) {
    const detail = `"${name}" is not a DNS name. Use letters, digits, dots and dashes, but no underscores.`;
    reader.error('name', 'Invalid machine name', detail);
  }
  const written = ['name', 'hostname'].flatMap((key) => [take(clone, key), take(values, key)]);
  for (const given of written) {
    if (!given || given.text === name) continue;
    reader.error(
      'name',
      'Guest has another name',
      `"${given.key}" would call the guest of "${name}" "${given.text}", and no later run would find it. ` +
        `Remove "${given.key}", and a guest takes its machine's name.`,
    );
  }
}

export function readTags(given: Given | undefined): string[] | undefined {
  if (!given) return undefined;
  const tags = splitTags(given.text);
  for (const tag of tags.filter((one) => !TAG.test(one))) {
    given.reader.error(given.key, 'Invalid tag', `"${tag}" is not a valid tag. Use ${TAG_RULE}.`);
  }
  return tags;
}

export function readResize(reader: SettingsReader, technology: Technology): Record<string, string> {
  const { disks } = SCHEMAS[technology];
  const sizes: Record<string, string> = {};
  const section = reader.section('resize');
  if (!section) return sizes;
  for (const disk of section.keys()) {
    const text = section.string(disk);
    if (text === undefined) continue;
    const { amount, unit = 'G' } = SIZE.exec(text)?.groups ?? {};
    if (!disks.has(disk)) {
      const example = technology === 'qemu' ? 'scsi0' : 'rootfs';
      invalid(
        section,
        disk,
        `"${disk}" is not a disk of a ${technology} guest, such as ${example}.`,
      );
    } else if (Number(amount) > 0) {
      sizes[disk] = `${amount}${unit.toUpperCase()}`;
    } else {
      invalid(
        section,
        disk,
        `"${disk}" must be the size to grow to, such as 20G. An increase would be added again by a retry.`,
      );
    }
  }
  return sizes;
}

/** Call it last: it passes on whatever has not been taken out of the request. */
export function readParameters(
  reader: SettingsReader,
  { technology, clone, values }: GuestRequest,
): Pick<ProxmoxSettings, 'parameters' | 'defaults'> {
  const parameters: ApiParameters = {};
  const defaults: string[] = [];
  for (const [name, given] of values) {
    const value = readParameter(name, given);
    if (value !== undefined) parameters[name] = value;
  }
  const isContainer = technology === 'lxc';
  const lacksInterface = isContainer && !parameters.net0;
  if (lacksInterface && has(reader, 'ip_address')) {
    parameters.net0 = readImpliedInterface(reader, clone !== undefined) ?? '';
    defaults.push(...impliedInterfaceDefaults(reader, clone !== undefined));
  } else if (!lacksInterface || clone || !reader.boolean('use_dns')) {
    warnOfIdleGateway(reader);
  }
  const isFromTemplate = isContainer && !clone;
  if (isFromTemplate && !parameters.ostemplate) {
    const example = 'local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst';
    missing(reader, 'image', `A container needs a template. Set it, as in "image: ${example}".`);
  }
  if (isFromTemplate && parameters.unprivileged === undefined) {
    // The server's default depends on its version.
    parameters.unprivileged = '1';
    defaults.push('unprivileged');
  }
  return defaults.length > 0 ? { parameters, defaults } : { parameters };
}

function readParameter(name: string, given: Given): string | undefined {
  const { text } = given;
  if (name === 'password' || name === 'cipassword') return text;
  if (name === 'sshkeys') return plainSshKeys(text);

  const value = asFlagIfOne(text);
  if (name === 'start') {
    if (value === '0') ignore(given, 'a new guest is always started');
    return undefined;
  }
  const reason = REFUSED_PARAMETERS.get(name);
  if (reason) return value === '0' ? undefined : refuse(given, `cannot be used. ${reason}`);
  if (name === 'delete' && splitTags(text).some((one) => IDENTIFYING_PARAMETERS.includes(one))) {
    return refuse(given, "cannot remove a guest's name or description");
  }
  return value;
}
