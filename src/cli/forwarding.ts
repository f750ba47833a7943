import type { Engine } from '../engine/index.ts';
import { SaltForwarder } from '../app/forwarding/salt-forwarder.ts';
import { sayWarning } from './streams.ts';
import { withEngine, type Workspace } from './workspace.ts';

/** `withEngine` for a command whose events a Salt master should hear, as it heard salt-cloud's. */
export function withForwardingEngine<T>(
  workspace: Workspace,
  use: (engine: Engine) => Promise<T>,
): Promise<T> {
  const bus = workspace.configuration.main.saltBus;
  if (!bus || workspace.emulate) return withEngine(workspace, use);

  return withEngine(workspace, async (engine) => {
    // Said at the end, where they cannot tear the progress display.
    const warnings = new Set<string>();
    const forwarder = await SaltForwarder.start({
      backend: engine.backend,
      bus: () => bus,
      warn: (message) => warnings.add(message),
    });
    try {
      return await use(engine);
    } finally {
      await forwarder.stop();
      for (const warning of warnings) sayWarning(warning);
    }
  });
}
