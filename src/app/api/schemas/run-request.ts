import { z } from 'zod';
import { Name, Settings } from './common.ts';

const Fields = z.strictObject({
  action: z.enum(['create', 'destroy', 'adopt']).default('create'),
  map: z
    .union([z.string(), Settings], 'It must be YAML text or an object')
    .optional()
    .describe('A map, as YAML text or as an object'),
  map_name: Name.optional().describe('A map that the daemon holds'),
  profile: Name.optional(),
  names: z.array(Name).min(1).optional().describe('The machines. With a map, a part of it'),
  overrides: Settings.optional().describe('Keys that beat those of the profile'),
  parallel: z.boolean().default(true),
  deploy: z.boolean().optional().describe('False is --no-deploy'),
  playbooks: z.boolean().optional().describe('False is --no-playbooks'),
  map_id: Name.optional(),
  release_addresses: z.boolean().optional(),
  hard: z.boolean().optional().describe('Also destroy what the map does not list. For admins'),
  update: z.boolean().optional().describe('Mend drift that needs no new machine'),
  replace: z.boolean().optional().describe('Rebuild machines whose drift needs that'),
  prune: z.boolean().optional().describe("Destroy the map's machines that it no longer lists"),
  max_destroy: z.int().min(0).optional().describe('Refuse to destroy or rebuild more machines'),
  from_map: Name.optional().describe("With adopt: also take that map's machines. For admins"),
  inspect: z.boolean().optional().describe('False spares a dry run the search for drift'),
  dry_run: z.boolean().optional().describe('Answer with the plan, and change nothing'),
  plan_digest: Name.optional().describe('Do nothing that this dry run did not show'),
  wait: z.boolean().optional().describe('Answer when the run has finished'),
});

/** The body of POST /v1/runs, with its defaults filled in. */
export type RunRequest = z.output<typeof Fields>;

export const RunRequest = Fields.superRefine((request, context) => {
  const message = contradictionIn(request);
  if (message) context.addIssue({ code: 'custom', message });
});

function contradictionIn(request: RunRequest): string | undefined {
  const { action, map, map_name, profile, names } = request;
  const sources = [map, map_name, profile].filter((source) => source !== undefined).length;
  const hasMap = map !== undefined || map_name !== undefined;
  const creates = action === 'create';
  const remedy = (['update', 'replace', 'prune'] as const).find((field) => request[field]);

  const rules: [isBroken: boolean, message: string][] = [
    [sources > 1, 'Give only one of "map", "map_name" and "profile".'],
    [creates && sources === 0, 'Give "map", "map_name", or "profile" with "names".'],
    [action === 'adopt' && !hasMap, 'Give the map to adopt in "map" or "map_name".'],
    [!hasMap && !names, 'Give the machines in "names", or a map.'],
    [request.overrides !== undefined && !profile, '"overrides" goes with a "profile".'],
    [Boolean(request.hard) && !(creates && hasMap), '"hard" goes with creating from a map.'],
    [Boolean(request.hard && names), '"hard" takes the whole map, so it cannot go with "names".'],
    [
      Boolean(request.release_addresses) && action !== 'destroy',
      '"release_addresses" goes with a destroy.',
    ],
    [remedy !== undefined && !(creates && hasMap), `"${remedy}" goes with creating from a map.`],
    [Boolean(request.prune && names), '"prune" takes the whole map, so it cannot go with "names".'],
    [Boolean(request.prune && request.hard), 'Give only one of "prune" and "hard".'],
    [request.from_map !== undefined && action !== 'adopt', '"from_map" goes with adopting.'],
    [request.inspect !== undefined && !request.dry_run, '"inspect" goes with "dry_run".'],
  ];
  return rules.find(([isBroken]) => isBroken)?.[1];
}
