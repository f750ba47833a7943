import type { Socket } from 'node:net';
import type { WebSocket } from '@fastify/websocket';
import { encode } from '../../events/codec.ts';
import type { StreamFormat } from './entry.ts';
import type { EndReason, Outlet } from './subscriber.ts';

const MSGPACK_FORMAT: StreamFormat = { event: encode, notice: encode };

const CLOSINGS: Record<EndReason, [code: number, text: string]> = {
  complete: [1000, 'This is the end of the log.'],
  stopping: [1001, 'The daemon is stopping. Resume from the last id.'],
  revoked: [1008, 'The token has been revoked.'],
  failed: [1011, 'The event log cannot be read. Resume from the last id.'],
};

/** A subscriber has nothing to say, and one that pings but does not read gets no pongs queued. */
export const SERVER_OPTIONS = { maxPayload: 1024, autoPong: false };

/** `socket` is the connection under the WebSocket. */
export function webSocketOutlet(webSocket: WebSocket, socket: Socket): Outlet {
  webSocket.on('ping', (data) => {
    if (!socket.writableNeedDrain) webSocket.pong(data);
  });
  return {
    format: MSGPACK_FORMAT,
    isFull: () => socket.writableNeedDrain,
    onRoom: (listener) => void socket.on('drain', listener),
    write(frames) {
      socket.cork();
      for (const frame of frames) webSocket.send(frame);
      socket.uncork();
    },
    heartbeat: () => webSocket.ping(),
    end: (reason) => webSocket.close(...CLOSINGS[reason]),
  };
}
