import { LEAST_STEP_MS } from '../../base/clock.ts';
import { FORMAT_VERSION } from '../format.ts';
import { FORGET_HOLDER_MS } from '../writer.ts';
import { lua } from './script.ts';

/** A receipt is kept for far longer than any batch is resent. */
const RECEIPT_TTL_MS = 60 * 60 * 1000;

/** The log's floor is an id that no event has, so that an older store's cursors fall below it. */
const MARK_NEW_STORE = `
if redis.call('EXISTS', meta) == 0 then
  local floor = '0-0'
  if redis.call('EXISTS', events) == 0 then
    floor = redis.call('XADD', events, 'MAXLEN', 0, '*', 'tag', '')
  end
  redis.call('HSET', meta, 'format', ${FORMAT_VERSION}, 'floor', floor)
end
`;

const LEASE_FUNCTIONS = `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function holderOf(token)
  return string.match(token, '^[^/]*')
end

-- A clock that has just been set makes every holder seem silent.
local function isHeld(key, ttl, expected)
  local token = redis.call('HGET', leases, key)
  local heardAt = token and redis.call('ZSCORE', holders, holderOf(token))
  local wasSet = expected and math.abs(now - expected) >= ${LEAST_STEP_MS}
  return heardAt and (wasSet or math.abs(now - heardAt) < ttl)
end

local function forget(gone)
  if #gone == 0 then return end
  local isGone = {}
  for _, holder in ipairs(gone) do
    isGone[holder] = true
    redis.call('ZREM', holders, holder)
  end
  local all = redis.call('HGETALL', leases)
  for i = 1, #all, 2 do
    if isGone[holderOf(all[i + 1])] then redis.call('HDEL', leases, all[i]) end
  end
end
`;

/** Returns the store's format. */
export const OPEN = lua(`${MARK_NEW_STORE}
return redis.call('HGET', meta, 'format')
`);

/** Takes the TTL, the expected time and lease keys. Returns the time, and 1 or 0 for each key. */
export const HELD = lua(`${LEASE_FUNCTIONS}
local answers = {}
for i = 3, #ARGV do
  answers[i - 2] = isHeld(ARGV[i], tonumber(ARGV[1]), tonumber(ARGV[2])) and 1 or 0
end
return { now, answers }
`);

/** Takes a holder and the key of its receipt. */
export const RETIRE = lua(`${LEASE_FUNCTIONS}
forget({ ARGV[1] })
redis.call('DEL', ARGV[2])
`);

/**
 * Applies one batch, laid out as in ledger.ts. Returns the time, and for each operation 0 if it was
 * applied, or else the position of the lease that stood in its way. The answers are kept as a
 * receipt, which a resent batch gets instead of being applied again.
 *
 * Redis refuses a script for want of memory, or on a replica, only at its first write. That is
 * the heartbeat, so nothing is left half applied.
 */
export const APPLY = lua(`${LEASE_FUNCTIONS}
local position = 0
local function take()
  position = position + 1
  return ARGV[position]
end
local function takeNumber()
  return tonumber(take())
end

local holder, receiptKey, tablePrefix, channelPrefix = take(), take(), take(), take()
local batch, ttl, expected = takeNumber(), takeNumber(), takeNumber()

local receipt = redis.call('GET', receiptKey)
if receipt then
  local lastBatch, lastAnswers = cmsgpack.unpack(receipt)
  if batch <= lastBatch then return { now, lastAnswers } end
end

if redis.call('ZADD', holders, now, holder) == 1 then
  forget(redis.call('ZRANGEBYSCORE', holders, '-inf', now - ${FORGET_HOLDER_MS}))
end
${MARK_NEW_STORE}

local function acquire()
  local key, token = take(), take()
  if isHeld(key, ttl, expected) then return 1 end
  redis.call('HSET', leases, key, token)
  return 0
end

-- The journal exists only while a backup is being taken.
local isJournalled = redis.call('EXISTS', journal) == 1

local function drop(name)
  if isJournalled then redis.call('RPUSH', journal, 'drop', name, '', '') end
  redis.call('UNLINK', tablePrefix .. name)
end

local written = {}
local function write(name, key, value)
  if isJournalled then redis.call('RPUSH', journal, 'write', name, key, value) end
  if value == '' then
    redis.call('HDEL', tablePrefix .. name, key)
  else
    redis.call('HSET', tablePrefix .. name, key, value)
  end
  written[name] = written[name] or {}
  table.insert(written[name], struct.pack('>I4c0I4c0', #key, key, #value, value))
end

local function commit()
  local length = takeNumber()
  local ending = position + length
  for guard = 1, takeNumber() do
    local key, token = take(), take()
    if redis.call('HGET', leases, key) ~= token then
      position = ending
      return guard
    end
  end
  for _ = 1, takeNumber() do
    drop(take())
  end
  for _ = 1, takeNumber() do
    write(take(), take(), take())
  end
  for _ = 1, takeNumber() do
    redis.call('XADD', events, '*', 'tag', take(), 'data', take())
  end
  for _ = 1, takeNumber() do
    local key, token = take(), take()
    if redis.call('HGET', leases, key) == token then redis.call('HDEL', leases, key) end
  end
  return 0
end

local operations = { acquire = acquire, commit = commit }
local answers = {}
while position < #ARGV do
  local operation = operations[take()]
  answers[#answers + 1] = operation()
end
redis.call('SET', receiptKey, cmsgpack.pack(batch, answers), 'PX', ${RECEIPT_TTL_MS})

for name, records in pairs(written) do
  redis.pcall('PUBLISH', channelPrefix .. name, table.concat(records))
end
return { now, answers }
`);
