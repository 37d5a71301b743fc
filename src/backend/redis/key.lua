-- Takes, extends or releases KEYS[1]. Answers who has it: {'us' | 'nobody' | 'stranger', the stranger's value}.
-- Every path runs a write command, if only one that changes nothing, so that a replica refuses to answer.
local key, action, ours, millis = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local kind = redis.call('TYPE', key).ok
if kind == 'none' and action == 'take' then
  redis.call('SET', key, ours, 'PX', millis)
  return {'us', ''}
elseif kind == 'none' then
  redis.call('DEL', key)
  return {'nobody', ''}
end

redis.call('RENAMENX', key, key)
if kind ~= 'string' then
  return {'stranger', '(a Redis ' .. kind .. ')'}
end
local found = redis.call('GET', key)
if found ~= ours then
  return {'stranger', string.sub(found, 1, tonumber(ARGV[4]))}
end

if action == 'release' then
  redis.call('DEL', key)
  return {'nobody', ''}
elseif millis == '' then
  redis.call('PERSIST', key)
else
  local left = redis.call('PTTL', key)
  if left >= 0 and left < tonumber(millis) then
    redis.call('PEXPIRE', key, millis)
  end
end
return {'us', ''}
