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
  body: string;
}

/** `reset` is a connection that ended with no answer. */
export type CloudReply = CloudResponse | 'reset';
