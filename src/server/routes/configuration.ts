import { z } from 'zod';
import type { Configuration } from '../../config/configuration.ts';
import type { ShownEntry } from '../../config/show.ts';
import { suggest } from '../../base/suggest.ts';
import { redact } from '../../events/serializer.ts';
import type { App } from '../context.ts';
import { findHeldMap } from '../../app/runs/request.ts';
import { diagnosticsFor, heldMapsIn, type ScopedFiles } from '../../app/scope/files.ts';
import { coversProfile } from '../../base/scope.ts';
import { HttpProblem } from '../problem.ts';
import { ByName } from '../../app/api/schemas/common.ts';
import {
  MapBody,
  MapSummaryBody,
  ProfileBody,
  ProviderBody,
} from '../../app/api/schemas/configuration.ts';

const config = { role: 'read', scoped: 'confined' } as const;
const shared = { role: 'read', scoped: 'same' } as const;

export function configurationRoutes(app: App): void {
  app.get(
    '/v1/profiles',
    {
      config,
      schema: {
        operationId: 'listProfiles',
        summary: 'List profiles',
        response: { 200: z.object({ profiles: z.array(ProfileBody) }) },
      },
    },
    ({ runtime }) => ({ profiles: profilesOf(runtime) }),
  );

  app.get(
    '/v1/profiles/:name',
    {
      config,
      schema: {
        operationId: 'getProfile',
        summary: 'Show a profile',
        params: ByName,
        response: { 200: ProfileBody },
      },
    },
    ({ params, runtime }) => pick('profile', profilesOf(runtime), params.name),
  );

  app.get(
    '/v1/providers',
    {
      config: shared,
      schema: {
        operationId: 'listProviders',
        summary: 'List providers',
        response: { 200: z.object({ providers: z.array(ProviderBody) }) },
      },
    },
    ({ runtime }) => ({ providers: providersOf(runtime.configuration) }),
  );

  app.get(
    '/v1/providers/:name',
    {
      config: shared,
      schema: {
        operationId: 'getProvider',
        summary: 'Show a provider, by ALIAS or ALIAS:DRIVER',
        params: ByName,
        response: { 200: ProviderBody },
      },
    },
    ({ params: { name }, runtime }) => {
      const providers = providersOf(runtime.configuration);
      const exact = providers.find((one) => `${one.name}:${one.driver}` === name);
      return exact ?? pick('provider', providers, name);
    },
  );

  app.get(
    '/v1/maps',
    {
      config,
      schema: {
        operationId: 'listMaps',
        summary: 'List the maps in maps/ and cloud.maps.d/',
        response: { 200: z.object({ maps: z.array(MapSummaryBody) }) },
      },
    },
    ({ runtime }) => ({ maps: heldMapsIn(runtime).map(({ name, file }) => ({ name, file })) }),
  );

  app.get(
    '/v1/maps/:name',
    {
      config,
      schema: {
        operationId: 'getMap',
        summary: "Show a map's machines, after rendering",
        params: ByName,
        response: { 200: MapBody },
      },
    },
    ({ params, runtime }) => {
      const { configuration } = runtime;
      const { name, file, path } = findHeldMap(runtime, params.name);
      const { mapId = null, machines, diagnostics } = configuration.showMap(path);
      const shown = withoutSecrets(configuration, machines);
      return {
        name,
        file,
        map_id: mapId,
        machines: shown,
        diagnostics: diagnosticsFor(runtime.scope, diagnostics),
      };
    },
  );
}

const profilesOf = ({ configuration, scope }: ScopedFiles) =>
  withoutSecrets(
    configuration,
    configuration.showProfiles().filter(({ name }) => coversProfile(scope, name)),
  );

const providersOf = (configuration: Configuration) =>
  withoutSecrets(configuration, configuration.showProviders()).map(
    ({ name, driver = null, isUsable, settings }) => ({ name, driver, usable: isUsable, settings }),
  );

/** One entry's secret may stand inside another's text, as when a template copies it from `opts`. */
function withoutSecrets<Entry extends ShownEntry>(configuration: Configuration, entries: Entry[]) {
  const secrets = configuration.listSecrets();
  return entries.map((entry) => ({ ...entry, settings: redact(entry.settings, secrets) }));
}

function pick<Entry extends ShownEntry>(kind: string, entries: Entry[], name: string): Entry {
  const entry = entries.find((one) => one.name === name);
  if (entry) return entry;
  const names = entries.map((one) => one.name);
  throw new HttpProblem(404, `No ${kind} is named "${name}".${suggest(name, names)}`);
}
