import type { StreamFormat } from './entry.ts';

export type EndReason = 'complete' | 'stopping' | 'revoked' | 'failed';

/** The open response or WebSocket of one subscriber. */
export interface Outlet {
  readonly format: StreamFormat;
  /** While true, nothing more may be written. */
  isFull(): boolean;
  /** `listener` is called whenever a full outlet may have room again. */
  onRoom(listener: () => void): void;
  write(frames: Uint8Array[]): void;
  heartbeat(): void;
  end(reason: EndReason): void;
}
