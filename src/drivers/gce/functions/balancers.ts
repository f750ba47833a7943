/** salt-cloud's load balancer is a forwarding rule NAME in front of a target pool NAME-tp. */
import { messageOf } from '../../../base/errors.ts';
import { DriverError } from '../../contract/errors.ts';
import { fromProjects, lastSegment } from '../paths.ts';
import { obtainAddress } from './addresses.ts';
import { asWritten, nothingToDelete } from './lifecycle.ts';
import {
  listOf,
  matching,
  oneOf,
  optional,
  TEXT,
  withDefault,
  type Arguments,
} from '../../kit/parameters.ts';
import { define, NAME, PORT_RANGE, REGION, type Context } from './parameters.ts';
import { absent, describeRef, onlyOne, type Project, type Ref } from './project.ts';
import { named, shape } from './shapes.ts';

const IDENTITY = { name: NAME, region: optional(REGION) };
const MEMBERSHIP = { ...IDENTITY, member: NAME };
const CREATION = {
  name: matching(
    'a name of at most 60 lower-case letters, digits and dashes',
    /^[a-z](?:[-a-z\d]{0,58}[a-z\d])?$/,
  ),
  region: REGION,
  ports: PORT_RANGE,
  members: listOf(NAME, 'names of machines'),
  protocol: withDefault(oneOf('tcp', 'udp'), 'tcp'),
  algorithm: optional(TEXT),
  // A target pool takes no more than one.
  healthchecks: optional({ ...NAME, expected: 'the name of one health check' }),
  address: optional(NAME),
};

type Identity = { name: string; region?: string };

const ruleOf = ({ name, region }: Identity): Ref<'forwardingRules'> => ({
  collection: 'forwardingRules',
  name,
  region,
});
const ownPoolOf = ({ name, region }: Identity): Ref<'targetPools'> => ({
  collection: 'targetPools',
  name: `${name}-tp`,
  region,
});

async function read(project: Project, ruleRef: Ref<'forwardingRules'>) {
  const rule = await project.get(ruleRef);
  if (!rule.target?.includes('/targetPools/')) {
    throw new DriverError('invalid', `The ${describeRef(ruleRef)} leads to no target pool.`);
  }
  const poolRef = { ...ownPoolOf(ruleRef), name: lastSegment(rule.target) };
  return { rule, poolRef, pool: await project.get(poolRef) };
}

async function locate(project: Project, identity: Identity) {
  const ruleRef = await project.locate(ruleOf(identity));
  if (!ruleRef) throw absent(ruleOf(identity), identity.region);
  return read(project, ruleRef);
}

function view({ rule, pool }: Awaited<ReturnType<typeof read>>) {
  const region = lastSegment(rule.region ?? '');
  const { IPAddress: address, IPProtocol: protocol, portRange = null } = rule;
  const healthchecks = (pool.healthChecks ?? []).map(named);
  const nodes = (pool.instances ?? []).map(named);
  return {
    id: rule.id,
    name: rule.name,
    state: null,
    ip: address,
    port: portRange,
    extra: {
      forwarding_rule: shape(
        rule,
        { region, address, protocol, targetpool: pool.name },
        { portRange },
      ),
      targetpool: shape(pool, { region: { name: region }, healthchecks, nodes }),
      healthchecks,
    },
  };
}

async function findMembers(project: Project, region: string | undefined, names: string[]) {
  const byName = new Map(names.map((name) => [name, [] as Ref<'instances'>[]]));
  for (const machine of await project.list('instances', region))
    byName.get(machine.name)?.push(machine);
  return Array.from(byName, ([name, matches]) => {
    const member = onlyOne(matches, 'A member needs a name of its own.');
    if (!member) throw absent({ collection: 'instances', name }, region);
    return member;
  });
}

async function create(args: Arguments<typeof CREATION>, context: Context) {
  const { project } = context;
  const [rule, pool] = [ruleOf(args), ownPoolOf(args)];

  // Whatever can be found wrong is, before anything is made.
  if (await project.find(rule)) {
    throw new DriverError('conflict', `The ${describeRef(rule)} already exists.`);
  }
  const members = await findMembers(project, args.region, args.members);
  const check =
    args.healthchecks &&
    (await project.get({ collection: 'httpHealthChecks', name: args.healthchecks }));

  const fields = asWritten(CREATION, context, ['protocol']);
  await context.emit('loadbalancer.creating', fields);
  await project.insert(pool, {
    instances: members.map((member) => project.pathOf(member)),
    healthChecks: check ? [fromProjects(check.selfLink ?? '')] : undefined,
  });
  try {
    await project.insert(rule, {
      target: project.pathOf(pool),
      IPProtocol: args.protocol.toUpperCase(),
      portRange: args.ports,
      IPAddress: await addressFor(args, context),
    });
  } catch (error) {
    // A rule that may yet appear needs its pool.
    if (error instanceof DriverError) await takeBack(pool, context);
    else context.leave(leftBehind(pool));
    throw error;
  }
  context.leave('The load balancer has been created.');
  await context.emit('loadbalancer.created', fields);
  return view(await read(project, rule));
}

async function addressFor({ address: name, region }: Arguments<typeof CREATION>, context: Context) {
  if (name === undefined) return undefined;
  const { address, isNew } = await obtainAddress(context, { name, region });
  if (isNew) context.leave(`The address ${region}/${name} (${address.ip}) stays reserved.`);
  return address.ip;
}

const leftBehind = (pool: Ref): string => `The ${describeRef(pool)} is left: delete_lb removes it.`;

async function takeBack(pool: Ref, context: Context): Promise<void> {
  try {
    await context.project.delete(pool);
    context.leave(`The ${describeRef(pool)} has been taken back.`);
  } catch (error) {
    context.warn(messageOf(error));
    context.leave(leftBehind(pool));
  }
}

/** This also removes the pool that an unfinished create or delete has left without its rule. */
async function remove(identity: Arguments<typeof IDENTITY>, context: Context) {
  const { project } = context;
  const rule = await project.locate(ruleOf(identity));
  const pool = rule
    ? (await read(project, rule)).poolRef
    : await project.locate(ownPoolOf(identity));
  if (!pool) return nothingToDelete(ruleOf(identity), context);

  await context.emit('loadbalancer.deleting', identity);
  if (rule) {
    await project.delete(rule);
    context.leave(`The ${describeRef(rule)} is gone, and the ${describeRef(pool)} is left.`);
  }
  await project.delete(pool);
  await context.emit('loadbalancer.deleted', identity);
  return true;
}

async function attach(args: Arguments<typeof MEMBERSHIP>, context: Context) {
  const { project } = context;
  const balancer = await locate(project, args);
  const { poolRef, rule } = balancer;
  const members = await findMembers(project, poolRef.region, [args.member]);
  const [machine] = await Promise.all(members.map((member) => project.get(member)));

  await context.emit('loadbalancer.attaching', args);
  const instances = members.map((member) => ({ instance: project.pathOf(member) }));
  await project.change(poolRef, 'addInstance', {
    targetPoolsAddInstanceRequestResource: { instances },
  });
  await context.emit('loadbalancer.attached', args);
  return {
    id: args.member,
    ip: machine?.networkInterfaces?.[0]?.accessConfigs?.[0]?.natIP ?? null,
    port: rule.portRange ?? null,
    balancer: { name: rule.name },
    extra: { node: { name: args.member } },
  };
}

/** Goes by the pool's own list, since a pool keeps members that have been destroyed. */
async function detach(args: Arguments<typeof MEMBERSHIP>, context: Context) {
  const { poolRef, pool } = await locate(context.project, args);
  const links = (pool.instances ?? []).filter((link) => lastSegment(link) === args.member);
  if (links.length === 0) {
    context.warn(`${args.member} is no member of the ${describeRef(poolRef)}.`);
    return false;
  }

  await context.emit('loadbalancer.detaching', args);
  const instances = links.map((instance) => ({ instance }));
  await context.project.change(poolRef, 'removeInstance', {
    targetPoolsRemoveInstanceRequestResource: { instances },
  });
  await context.emit('loadbalancer.detached', args);
  return true;
}

export const balancerFunctions = {
  create_lb: define({ parameters: CREATION, run: create }),
  show_lb: define({
    parameters: IDENTITY,
    readsOnly: true,
    run: async (identity, { project }) => view(await locate(project, identity)),
  }),
  delete_lb: define({ parameters: IDENTITY, run: remove }),
  attach_lb: define({ parameters: MEMBERSHIP, run: attach }),
  detach_lb: define({ parameters: MEMBERSHIP, run: detach }),
};
