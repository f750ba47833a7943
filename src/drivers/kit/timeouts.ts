import type { MainSettings } from '../../config/main/settings.ts';

export interface Timeouts {
  requestMs: number;
  retryMs: number;
  operationMs: number;
}

export function timeoutsOf(main: Partial<MainSettings>): Timeouts {
  const { requestTimeout = 30, retryTimeout = 120, operationTimeout = 1200 } = main;
  return {
    requestMs: requestTimeout * 1000,
    retryMs: retryTimeout * 1000,
    operationMs: operationTimeout * 1000,
  };
}
