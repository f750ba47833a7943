import { HttpClient, type Transport } from '../../base/http.ts';
import type { Provider } from '../../config/model/spec.ts';
import type { DriverHost } from '../contract/host.ts';
import { Ec2Api } from './api/ec2-api.ts';
import { Ec2Driver } from './driver.ts';
import type { Ec2Connection } from './settings.ts';

/** Every account shares these sockets, which are retired before AWS would close them. */
const client = new HttpClient({ idleMs: 4000 });

export function openEc2Driver(
  provider: Provider<Ec2Connection>,
  host: DriverHost,
  transport: Transport = client.send,
): Ec2Driver {
  return new Ec2Driver(new Ec2Api({ provider, host, transport }));
}
