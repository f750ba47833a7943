export interface Limits {
  bodyBytes: number;
  /** The limit holds for each token, and for each address whose requests have no valid token. */
  requestsPerMinute: number;
  /** Open event streams on one daemon. */
  subscribers: number;
}

export const DEFAULT_LIMITS: Limits = {
  bodyBytes: 4 * 1024 * 1024,
  requestsPerMinute: 6000,
  subscribers: 1000,
};
