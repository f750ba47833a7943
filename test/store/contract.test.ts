import { afterAll, beforeAll, describe } from 'vitest';
import { createMemoryWorld } from '../support/memory-backend.ts';
import { startRedis } from '../support/redis.ts';
import { backendContract } from './contract.ts';
import { localChoice, openForTest, redisChoice } from './helpers.ts';

describe('the embedded backend', () => {
  const newWorld = (context) => {
    const choice = localChoice(context);
    return () => openForTest(context, choice);
  };
  backendContract(newWorld, { sharesTasks: false });
});

describe('the Redis backend', () => {
  let server;
  beforeAll(async () => void (server = await startRedis()));
  afterAll(() => server.stop());

  const newWorld = (context) => {
    const choice = redisChoice(server.url);
    return () => openForTest(context, choice);
  };
  backendContract(newWorld, { sharesTasks: true });
});

describe("the simulation's backend", () => {
  const newWorld = ({ onTestFinished }) => {
    const world = createMemoryWorld();
    onTestFinished(() => world.dispose());
    return async () => world.open();
  };
  backendContract(newWorld, { sharesTasks: true });
});
