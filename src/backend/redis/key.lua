-- Takes, extends or releases KEYS[1]. Answers who has it: {'us' | 'nobody' | 'stranger', the stranger's value}.
-- A release whose signal was refused answers 'unannounced' in place of 'nobody'.
-- Every path runs a write command, if only one that changes nothing, so that a replica refuses to answer.
local key, action, ours, millis, format = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[5]

local function create()
  if format ~= 'redisson' then
    redis.call('SET', key, ours, 'PX', millis)
    return {'us', ''}
  end
  -- RReadWriteLock takes any hash without a mode for free.
  redis.call('HSET', key, ours, 1, 'mode', 'write')
  local refused = refusal('PEXPIRE', key, millis)
  if refused then
    redis.call('DEL', key)
    return {err = refused}
  end
  return {'us', ''}
end

-- A key that had vanished is announced too: waiters may still sleep on it.
local function delete()
  redis.call('DEL', key)
  return {(action ~= 'release' or announce[format](key)) and 'nobody' or 'unannounced', ''}
end

-- Every format knows dlock's own hashes, so that a key outlives a change of format. Only Redisson's needs the rights.
local function owner_of_hash()
  local call = format == 'redisson' and redis.call or redis.pcall
  local size, owners = call('HLEN', key), {}
  for _, field in ipairs((size == 1 or size == 2) and call('HKEYS', key) or {}) do
    if field ~= 'mode' then
      table.insert(owners, field)
    end
  end
  if #owners == 1 and (format == 'redisson' or string.find(owners[1], '^dlock:')) then
    return owners[1]
  end
end

local kind = redis.call('TYPE', key).ok
if kind == 'none' then
  return action == 'take' and create() or delete()
end

redis.call('RENAMENX', key, key)
local found = (kind == 'string' and redis.call('GET', key)) or (kind == 'hash' and owner_of_hash())
if not found then
  return {'stranger', '(a Redis ' .. kind .. ')'}
end
if found ~= ours then
  return {'stranger', string.sub(found, 1, tonumber(ARGV[4]))}
end

if action == 'release' then
  return delete()
elseif millis == '' then
  redis.call('PERSIST', key)
else
  local left = redis.call('PTTL', key)
  if left >= 0 and left < tonumber(millis) then
    redis.call('PEXPIRE', key, millis)
  end
end
return {'us', ''}
