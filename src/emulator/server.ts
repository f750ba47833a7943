import { cloudFor, clouds } from './clouds.ts';
import type { EmulatedCloud } from './core/cloud.ts';
import { listen, type Handler, type Listener } from './core/listen.ts';

export interface Emulator extends Listener {
  /** Each cloud's model by the cloud's name, for a test to seed and inspect. */
  models: Record<string, unknown>;
}

interface EmulatorOptions {
  port?: number;
  host?: string;
  /** Each cloud's own options, by the cloud's name. */
  options?: Record<string, unknown>;
}

/** Serves every cloud on one port, from memory, as `cloudctl emulator` does. */
export async function startEmulator({
  port = 0,
  host = '127.0.0.1',
  options = {},
}: EmulatorOptions = {}): Promise<Emulator> {
  const models: Emulator['models'] = {};
  const handlers = new Map<EmulatedCloud, Handler>();
  for (const cloud of clouds) {
    const { model, handle } = await cloud.start(options[cloud.name]);
    models[cloud.name] = model;
    handlers.set(cloud, handle);
  }
  const handle: Handler = async (request, signal) =>
    handlers.get(cloudFor(request))?.(request, signal) ?? 'reset';
  return { ...(await listen(handle, port, host)), models };
}
