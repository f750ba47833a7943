/** The events and results of salt-cloud's EC2 driver. */
import type { Machine } from '../contract/driver.ts';
import type { Occasion, SaltStyle, StyledEvent } from '../contract/salt-style.ts';
import { nameAfterDestroy } from './machine.ts';
import { NAME_TAG } from './tags/marks.ts';
import type { Ec2Connection, Ec2Settings, Spec } from './settings.ts';

type Fields = Record<string, unknown>;

export function saltStyleOf({ renameOnDestroy }: Ec2Connection): SaltStyle<Ec2Settings> {
  return {
    eventsFor,
    createResultOf,
    powerResultOf(action, before, { id, extra }) {
      if (action === 'reboot') return { Reboot: 'Complete' };
      const previousState = before.extra['instanceState'];
      return [{ instanceId: id, currentState: extra['instanceState'], previousState }];
    },
    destroyResultOf({ id, name, extra }) {
      const { instanceState, spotInstanceRequestId } = extra;
      return {
        ...(renameOnDestroy && { newname: nameAfterDestroy(name, id) }),
        instanceId: id,
        currentState: { code: '48', name: 'terminated' },
        previousState: instanceState,
        ...(spotInstanceRequestId !== undefined && {
          spotInstance: { spotInstanceRequestId, state: 'cancelled' },
        }),
      };
    },
  };
}

function eventsFor(occasion: Occasion<Ec2Settings>): StyledEvent[] | undefined {
  const { moment, fields, id, spec } = occasion;
  const settings = spec?.settings;
  const event = (type: StyledEvent['type'], more?: Fields, text?: string): StyledEvent => ({
    type,
    fields: { ...fields, instance_id: id, ...more },
    text,
  });

  switch (moment) {
    case 'machine.creating':
      return [event(moment, {}, 'starting create')];
    case 'machine.requesting':
      return [
        event(moment, { kwargs: settings && requestArguments(settings) }),
        ...(settings?.spot ? [event('machine.waiting_for_spot')] : []),
      ];
    case 'made':
      return eventsOfNew(occasion).map(([type, more]) => event(type, more));
    case 'machine.deploying': {
      const { host } = fields['kwargs'] as Fields;
      return [event('machine.waiting_for_ssh', { ip_address: host }), event(moment)];
    }
    case 'logged-in':
      return settings?.hasReactorEvents
        ? [event('machine.ssh_ready_reactor', { ip_address: fields['host'] })]
        : [];
    case 'machine.attaching_volumes':
      return [event(moment, { volumes: volumesOf(settings) })];
    case 'machine.created':
      return [event(moment, { provider: fields['driver'], volumes: volumesOf(settings) })];
    case 'machine.deleting':
      return [event('machine.destroying')];
    case 'machine.deleted':
      return [event('machine.destroyed')];
    case 'machine.starting':
      return [event(moment, {}, 'starting instance')];
    case 'machine.stopping':
      return [event(moment, {}, 'stopping instance')];
    case 'machine.started':
    case 'machine.stopped':
      return [event(moment)];
    default:
      return undefined;
  }
}

/** The launch has set the tags already, so these events only tell of that. */
function eventsOfNew({ machine, spec }: Occasion<Ec2Settings>) {
  if (!machine || !spec) return [];
  const { tags, spot, hasReactorEvents } = spec.settings;
  const { labels: _labels, ...description } = machine.extra;
  const events: [StyledEvent['type'], Fields?][] = [['machine.querying']];
  if (hasReactorEvents) {
    events.push(['machine.query_reactor', { data: [{ instancesSet: { item: description } }] }]);
  }
  events.push(['machine.tagging', { tags: { ...tags, [NAME_TAG]: spec.name } }]);
  if (spot && Object.keys(spot.tags).length > 0) {
    const name = `spot_request_${String(description['spotInstanceRequestId'])}`;
    events.push(['machine.tagging', { name, tags: spot.tags }]);
  }
  return events;
}

/** This is an allow-list. salt-cloud publishes every parameter, with the user data among them. */
function requestArguments({ image, size, keyName }: Ec2Settings): Fields {
  return {
    Action: 'RunInstances',
    MinCount: 1,
    MaxCount: 1,
    ImageId: image,
    InstanceType: size,
    KeyName: keyName,
  };
}

function volumesOf(settings: Ec2Settings | undefined): Fields[] | undefined {
  if (!settings?.volumes.length) return undefined;
  return settings.volumes.map(({ device, volumeId, ebs }) => ({
    device,
    volume_id: volumeId,
    size: ebs.sizeGb,
    type: ebs.type,
    snapshot: ebs.snapshotId,
  }));
}

interface Attached {
  deviceName: string;
  ebs?: { volumeId: string };
}

function createResultOf({ id, name, extra }: Machine, { settings }: Spec) {
  const { item = [] } = (extra['blockDeviceMapping'] ?? {}) as { item?: Attached | Attached[] };
  const sentences = settings.volumes.flatMap(({ device }) => {
    const volumeId = [item].flat().find(({ deviceName }) => deviceName === device)?.ebs?.volumeId;
    return volumeId ? `${volumeId} attached to ${id} (aka ${name}) as device ${device}` : [];
  });
  return sentences.length > 0 ? { 'Attached Volumes': sentences } : {};
}
