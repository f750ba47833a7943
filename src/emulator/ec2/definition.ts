import { faultRatesFrom, type EmulatedCloud } from '../core/cloud.ts';
import type { CloudRequest } from '../core/exchange.ts';
import type { Handler } from '../core/listen.ts';
import type { Ec2Cloud } from './cloud.ts';
import { ACCESS_KEY, type Ec2Options } from './model/options.ts';

const EMULATION: Ec2Options = {
  acceptAny: true,
  documentationIps: true,
  timings: { instanceMs: 1000, deleteMs: 600, volumeMs: 100, optimizeMs: 0 },
  callLogSize: 0,
};

const isControl = ({ url }: CloudRequest) => url.startsWith('/emulator/ec2/');

export const ec2: EmulatedCloud<Ec2Options, Ec2Cloud> = {
  name: 'ec2',
  claims: (request) =>
    isControl(request) ||
    String(request.headers.authorization).startsWith('AWS4-') ||
    (/^\/(\?|$)/.test(request.url) && /(^|[?&])Action=/.test(request.body || request.url)),
  directions: [`that is the provider's api_endpoint; id ${ACCESS_KEY}, with any key`],

  optionsFrom(flags) {
    const { seed, acceptAny, requestMs, instanceMs, deleteMs } = flags;
    return {
      seed,
      acceptAny,
      timings: { requestMs, instanceMs, deleteMs },
      faultRates: faultRatesFrom(flags),
      outOfStock: flags.stockOut,
    };
  },

  async start(options) {
    const { createEc2Cloud } = await import('./cloud.ts');
    const cloud = createEc2Cloud(options);
    const handle: Handler = async (request, signal) => {
      if (!isControl(request)) return cloud.handle(request, signal);
      const { control } = await import('./control.ts');
      return control(cloud, request);
    };
    return { model: cloud, handle };
  },

  async startEmulation(store) {
    const { createEc2Cloud } = await import('./cloud.ts');
    const { control, EMULATION_ENDPOINTS } = await import('./control.ts');
    const cloud = createEc2Cloud(EMULATION, store);
    return async (request, signal) =>
      isControl(request)
        ? control(cloud, request, EMULATION_ENDPOINTS)
        : cloud.handle(request, signal);
  },
};
