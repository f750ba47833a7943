import type { Offering } from '../../contract/functions.ts';
import type { GceDriver } from '../driver.ts';
import { actions } from './actions.ts';
import { addressFunctions } from './addresses.ts';
import { balancerFunctions } from './balancers.ts';
import { CATALOGUES } from './catalogue.ts';
import { diskFunctions } from './disks.ts';
import { networkFunctions } from './networking.ts';

const NO_PRICES = "Prices have no source that it can check. Use Google Cloud's pricing calculator.";

export const offering: Offering<GceDriver> = {
  functions: { ...networkFunctions, ...addressFunctions, ...balancerFunctions, ...diskFunctions },
  actions,
  omitted: { show_pricing: NO_PRICES, update_pricing: NO_PRICES },
  catalogue: (kind, { api }, warn) => CATALOGUES[kind](api, warn),
};
