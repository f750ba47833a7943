/**
 * Finds the login of a machine that exists. It comes from the files where they are at hand, so that a
 * key that has been changed there counts, and otherwise from what the store has recorded of the deploy.
 */
import { join } from 'node:path';
import { RefusedError, refuseErrors } from '../../base/refused.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { DeploySettings } from '../../config/model/deploy.ts';
import type { Selection } from '../../config/model/selection.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import type { Store } from '../../store/backend.ts';
import { machineRecords } from '../../store/records/ledger.ts';
import type { Clouds } from '../cloud/clouds.ts';
import type { DeploySubject } from './deployer.ts';

/** The caller may say which files have the login. */
export interface LoginSource {
  map?: string;
  profile?: string;
}

/** With this flag, the login of a machine that is never deployed is read too. */
const WITH_LOGIN = { flags: { deploy: true } };

/**
 * The map or the arguments that held the login may be gone by the time that it is needed. One that
 * the profile gives is not recorded, unless the driver has no other way to reach its hosts.
 */
export function rememberLogin(
  { lock, spec, deployment }: DeploySubject,
  { sealer, configuration }: Clouds,
  machine: Machine,
): void {
  lock.record.access = undefined;
  if (!lock.driver.shell) {
    const usual = specIn(ofProfile(configuration, machine.profile, spec), spec)?.deployment;
    if (usual && routeText(usual) === routeText(deployment)) return;
  }
  const login = { ...deployment, install: undefined, inlineScript: [] };
  // The record outlives the files, so it depends on no secret that a login does not use.
  const unused = {
    settings: {},
    eventFilters: undefined,
    hostVars: undefined,
    lifecycle: undefined,
  };
  const { body, secrets } = sealer.protect({ ...spec, ...unused, deployment: login });
  lock.record.access = {
    body,
    secrets: secrets.filter(({ places }) => places.length > 0),
    machine: incarnationOf(machine),
  };
}

/** Rejects with a RefusedError if nothing tells how to log in. */
export async function findLogin(
  store: Store,
  clouds: Clouds,
  { target, machine }: { target: Target; machine: Machine },
  source: LoginSource,
): Promise<MachineSpec & { deployment: DeploySettings }> {
  const { configuration } = clouds;
  const { name } = target;
  const map =
    source.map ?? (source.profile ? undefined : heldMapOf(configuration, target, machine));
  const { access } = (await machineRecords.get(store, machineKey(target))) ?? {};
  const isRecorded = access && [undefined, incarnationOf(machine)].includes(access.machine);

  let spec: MachineSpec | undefined;
  if (map === undefined && source.profile === undefined && isRecorded) {
    spec = clouds.sealer.reveal(access, configuration);
  } else {
    const selection =
      map === undefined
        ? ofProfile(configuration, source.profile ?? machine.profile, target)
        : configuration.readMap(map, { ...WITH_LOGIN, names: [name] });
    spec = specIn(selection, target);
    if (!spec && (map ?? source.profile)) refuseErrors(selection?.diagnostics ?? []);
  }
  if (spec?.deployment) return { ...spec, deployment: spec.deployment };

  const named = source.map ?? source.profile;
  throw new RefusedError(
    'request',
    named === undefined
      ? `Neither the files nor the store have a login for ${name}. Name its map with -m, or a profile with -p.`
      : `${named} has no login for ${name}, which is a machine of the provider ${target.provider}.`,
  );
}

/** Gives the path of the configuration directory's map that the machine belongs to. */
function heldMapOf(configuration: Configuration, target: Target, { mapId }: Machine) {
  const held = configuration.surveyMaps().find((map) => map.mapId === mapId && specIn(map, target));
  return held && join(configuration.directory, held.file);
}

function ofProfile(configuration: Configuration, profile: string | undefined, { name }: Target) {
  return profile === undefined ? undefined : configuration.readProfile(profile, [name], WITH_LOGIN);
}

const specIn = (selection: Pick<Selection, 'specs'> | undefined, target: Target) =>
  selection?.specs.find((spec) => machineKey(spec) === machineKey(target));

/** Gives a text that is equal for two deploys that log in alike. */
function routeText(settings: DeploySettings): string {
  const { host, family, login, otherUsers, gateway, knownHostsFile } = settings;
  const route = [host, settings.interface, family, login, otherUsers, gateway, knownHostsFile];
  return JSON.stringify(route);
}
