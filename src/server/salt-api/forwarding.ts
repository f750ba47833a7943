import { SaltForwarder } from '../../app/forwarding/salt-forwarder.ts';
import type { BackgroundService } from '../context.ts';

export const forwardToSalt: BackgroundService = ({ engine, rehearsal, log }) =>
  SaltForwarder.start({
    backend: engine.backend,
    bus: () => (rehearsal ? undefined : engine.configuration.main.saltBus),
    warn: (message) => log.warn(message),
  });
