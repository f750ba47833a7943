/**
 * The floor: a client with no checks, retries, store or SDK, which sends every call as soon as it
 * can. Usage: floor.js create|destroy ORIGIN COUNT
 */
import { Agent, request } from 'node:http';
import { machineName, REGION, zoneOf } from './fleet.js';

const [action, origin, count] = process.argv.slice(2);
const PROJECT = '/compute/v1/projects/demo';
const agent = new Agent({ keepAlive: true, maxFreeSockets: Infinity });
const headers = {};

function call(method, path, body) {
  return new Promise((resolve, reject) => {
    const sending = request(origin + path, { method, agent, headers }, (reply) => {
      let text = '';
      reply.setEncoding('utf8');
      reply.on('data', (chunk) => (text += chunk));
      reply.on('end', () => {
        if (reply.statusCode === 200) resolve(JSON.parse(text));
        else reject(new Error(text));
      });
    });
    sending.on('error', reject);
    sending.end(body);
  });
}

async function write(method, scope, path, resource) {
  const { name } = await call(method, `${PROJECT}/${scope}/${path}`, JSON.stringify(resource));
  await call('POST', `${PROJECT}/${scope}/operations/${name}/wait`);
}

async function create(name, zone) {
  await write('POST', `regions/${REGION}`, 'addresses', { name });
  const { address } = await call('GET', `${PROJECT}/regions/${REGION}/addresses/${name}`);
  const sourceImage = 'projects/debian-cloud/global/images/family/debian-12';
  await write('POST', `zones/${zone}`, 'instances', {
    name,
    machineType: `zones/${zone}/machineTypes/e2-micro`,
    disks: [{ boot: true, autoDelete: true, initializeParams: { sourceImage } }],
    networkInterfaces: [
      { network: 'global/networks/default', accessConfigs: [{ natIP: address }] },
    ],
  });
}

const destroy = (name, zone) => write('DELETE', `zones/${zone}`, `instances/${name}`);

const grant = 'grant_type=refresh_token&refresh_token=floor&client_id=floor&client_secret=floor';
headers.authorization = `Bearer ${(await call('POST', '/token', grant)).access_token}`;
const act = action === 'create' ? create : destroy;
await Promise.all(
  Array.from({ length: Number(count) }, (_, index) => act(machineName(index), zoneOf(index))),
);
agent.destroy();
