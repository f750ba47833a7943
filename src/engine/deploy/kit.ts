import type { Backend, Unsubscribe } from '../../store/backend.ts';
import type { Clouds } from '../cloud/clouds.ts';
import type { DeployTools } from './deployer.ts';

/** What one process needs for the deploys of one run. A run without any loads none of it. */
export class DeployKit {
  private readonly backend: Backend;
  private readonly runId: string;
  private readonly clouds: Clouds;
  private tools?: Promise<DeployTools>;
  private stopServing?: Unsubscribe;

  constructor({ backend, runId, clouds }: { backend: Backend; runId: string; clouds: Clouds }) {
    this.backend = backend;
    this.runId = runId;
    this.clouds = clouds;
  }

  open(): Promise<DeployTools> {
    return (this.tools ??= this.load());
  }

  /** Changes `pki_dir` for workers that lack it, if this process has one. */
  async serveKeys(): Promise<void> {
    if (!this.backend.sharesTasks || !this.clouds.pkiDir) return;
    const { keyService } = await this.open();
    this.stopServing = await keyService.serve();
  }

  async close(): Promise<void> {
    this.stopServing?.();
    (await this.tools)?.stock.close();
  }

  private async load(): Promise<DeployTools> {
    const { backend, runId, clouds } = this;
    const [{ KeyService }, { KeyStock }] = await Promise.all([
      import('./key-service.ts'),
      import('./key-stock.ts'),
    ]);
    const { pkiDir, timeouts } = clouds;
    const keyService = new KeyService({ backend, runId, pkiDir, longestWaitMs: timeouts.retryMs });
    return { clouds, keyService, stock: new KeyStock() };
  }
}
