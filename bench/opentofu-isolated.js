/** Runs inside the network namespace. Usage: opentofu-isolated.js PROGRAM PLUGINS COUNT */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { machineName, REGION, zoneOf } from './fleet.js';
import { withSite } from './site.js';

const [program, plugins, countText] = process.argv.slice(2);
const count = Number(countText);

function configurationFor(origin) {
  const zones = Array.from({ length: count }, (_, index) => [machineName(index), zoneOf(index)]);
  const address = { for_each: '${local.zones}', name: '${each.key}', region: REGION };
  const instance = {
    for_each: '${local.zones}',
    name: '${each.key}',
    zone: '${each.value}',
    machine_type: 'e2-micro',
    boot_disk: { initialize_params: { image: 'debian-cloud/debian-12' } },
    network_interface: {
      network: 'default',
      access_config: { nat_ip: '${google_compute_address.node[each.key].address}' },
    },
  };
  const google = {
    project: 'demo',
    access_token: 'emulator',
    // In Google's own universe, the provider first spends minutes trying to look its user up.
    universe_domain: 'emulator.invalid',
    compute_custom_endpoint: `${origin}/compute/v1/`,
    poll_interval: '1s',
    add_terraform_attribution_label: false,
  };
  return {
    terraform: {
      required_providers: { google: { source: 'registry.terraform.io/hashicorp/google' } },
    },
    provider: { google },
    locals: { zones: Object.fromEntries(zones) },
    resource: {
      google_compute_address: { node: address },
      google_compute_instance: { node: instance },
    },
  };
}

const usage = await withSite({ count }, async ({ directory, origin, run }) => {
  writeFileSync(join(directory, 'main.tf.json'), JSON.stringify(configurationFor(origin)));
  const env = { CHECKPOINT_DISABLE: '1' };
  await run([program, 'init', `-plugin-dir=${plugins}`], { env });
  return run([program, 'apply', '-auto-approve', '-parallelism=1000'], { env, machines: count });
});
console.log(JSON.stringify(usage));
