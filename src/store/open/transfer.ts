import type { Transfer } from '../transfer.ts';
import type { BackendChoice } from './backend.ts';

/** Rejects with BackendError. Only the chosen backend's libraries are loaded. */
export async function withTransfer<T>(
  choice: BackendChoice,
  use: (transfer: Transfer) => Promise<T>,
): Promise<T> {
  const transfer = await openTransfer(choice);
  try {
    return await use(transfer);
  } finally {
    transfer.close();
  }
}

async function openTransfer(choice: BackendChoice): Promise<Transfer> {
  if (choice.kind === 'local') {
    const { localTransfer } = await import('../local/transfer.ts');
    return localTransfer(choice.directory);
  }
  const { RedisTransfer } = await import('../redis/transfer.ts');
  return RedisTransfer.open(choice.url, choice.prefix);
}
