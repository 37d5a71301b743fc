-- For each format, tells its library's waiters that a key is free. False if Redis refused.
-- No refusal may fail the script, or the release would be tried again for ever.
local announce = {}

local function refusal(...)
  local answer = redis.pcall(...)
  return type(answer) == 'table' and answer.err
end

announce['plain'] = function()
  return true
end

-- RLock and RReadWriteLock have a channel each. On a Cluster their waiters subscribe to sharded ones.
announce['redisson'] = function(key)
  local tag, sent = string.find(key, '{', 1, true) and key or '{' .. key .. '}', true
  for _, signal in ipairs({{'redisson_lock__channel:', '0'}, {'redisson_rwlock:', '1'}}) do
    local channel, message = signal[1] .. tag, signal[2]
    local classic, sharded = refusal('PUBLISH', channel, message), refusal('SPUBLISH', channel, message)
    -- Before version 7 there are no sharded channels.
    if classic or (sharded and not string.find(sharded, 'Unknown')) then
      sent = false
    end
  end
  return sent
end

-- The registry's name may end at any colon of the key, and an ACL may allow only the right channel.
-- Before Spring Integration 6.4.8 and 6.5.3, all of a registry's waiters share one channel.
announce['spring'] = function(key)
  local sent = not string.find(key, ':')
  for colon in string.gmatch(key, '():') do
    local channel = string.sub(key, 1, colon - 1) .. '-channel'
    sent = not refusal('PUBLISH', channel .. ':' .. key, key) or sent
    sent = not refusal('PUBLISH', channel, key) or sent
  end
  return sent
end

-- The list is not among KEYS: a missing right to it, or another slot, would then refuse the whole release.
announce['python-redis-lock'] = function(key)
  local list, is_its_key = string.gsub(key, '^lock:', 'lock-signal:')
  return is_its_key == 0 or not (refusal('DEL', list) or refusal('LPUSH', list, 1) or refusal('PEXPIRE', list, 1000))
end

