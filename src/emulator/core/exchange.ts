export interface CloudRequest {
  method: string;
  /** Path and query. */
  url: string;
  /** Names are in lower case. */
  headers: Record<string, string | string[] | undefined>;
  body?: string;
}

export interface CloudResponse {
  status: number;
  /** The reason phrase, where it is not the usual one. Proxmox puts its error messages there. */
  reason?: string;
  body: string;
}

/** `reset` is a connection that ended with no answer. */
export type CloudReply = CloudResponse | 'reset';

/** The two clouds can share an origin, as their paths never meet. */
export const isForProxmox = ({ url }: CloudRequest): boolean =>
  /^\/(api2|emulator\/proxmox)\//.test(url);
