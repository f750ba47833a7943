/** A working directory with something of each kind to complete. */
export const SITE = {
  'my site/providers/gce.yml': 'lab: {driver: gce, project: demo}',
  'my site/profiles/all.yml': 'web-large: {provider: lab}\ndatabase: {provider: lab}',
  'my site/maps/prod.yml': 'database: [db1]',
  'fleet.map': '',
};
