import { pino } from 'pino';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Reloader } from '../../src/server/reloader.ts';

it('reads Vault between runs every five minutes, and sooner while it has a problem', async () => {
  vi.useFakeTimers();
  const vaultProblems = new Map();
  const configuration = {
    fingerprint: () => 'same',
    diagnostics: () => [],
    providers: [],
    vaultProblems,
  };
  const runtime = { configuration, readVault: vi.fn(), identify: vi.fn() };
  const reloader = new Reloader(runtime, async () => configuration, pino({ level: 'silent' }));
  onTestFinished(() => {
    reloader.stop();
    vi.useRealTimers();
  });
  async function readsIn(seconds) {
    runtime.readVault.mockClear();
    await vi.advanceTimersByTimeAsync(seconds * 1000);
    return runtime.readVault.mock.calls.length;
  }

  await reloader.start();
  expect([await readsIn(295), await readsIn(10)]).toEqual([0, 1]);
  vaultProblems.set('sdb://v/kv/db/password', 'Vault is sealed');
  expect(await readsIn(60)).toBe(2);
  vaultProblems.clear();
  expect(await readsIn(290)).toBe(0);
});
