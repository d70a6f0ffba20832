-- Writes a chunk of records and moves the task's marker past them. Redis cannot roll back, so the
-- chunk is first played on a model of its keys. The caller waives that, with 0 for the highest code, if
-- only the first command of a record can fail: that changes nothing, and the chunk just ends before it.
--
-- KEYS: the key of each command, and then the marker's, if there is one.
-- ARGV: the seven values below, and then the arguments of each command.
-- Replies: ok, marker, next record | moved, marker | failed, command, key, error
--          | refused, and for each record its index, command, key and reason
local expected, prefix, first, skipped, records, highest, shape =
  ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6]), ARGV[7]
local KEYS, ARGV, call, try, byte, unpack, type, tonumber = KEYS, ARGV, redis.call, redis.pcall, string.byte, unpack, type, tonumber
local commands = #shape / 5
local markerKey = KEYS[commands + 1]

local SET, DEL, PEXPIRE, HSET, HDEL, ZREM, INCRBY, INCRBYFLOAT, INCRBYDECIMAL = 1, 2, 3, 4, 5, 8, 10, 12, 14
local names = {'SET', 'DEL', 'PEXPIRE', 'HSET', 'HDEL', 'ZADD', 'ZINCRBY', 'ZREM', 'XADD', 'INCRBY', 'HINCRBY', 'INCRBYFLOAT', 'HINCRBYFLOAT',
  'INCRBYDECIMAL', 'HINCRBYDECIMAL'}
local needs = {false, false, false, 'hash', 'hash', 'zset', 'zset', 'zset', 'stream', 'string', 'hash', 'string', 'hash', 'string', 'hash'}

if markerKey then
  local marker = call('GET', markerKey) or ''
  if marker ~= expected then return {'moved', marker} end
end

-- Lua's numbers are exact to 2^53 only, so a larger integer is a pair: high * 1e9 + low, with 0 <= low < 1e9.
local function split(n)
  if type(n) == 'table' then return n[1], n[2] end
  if type(n) == 'number' then return (n - n % 1e9) / 1e9, n % 1e9 end
  local sign, digits = string.match(n, '^(%-?)(%d+)$')
  local high, low = tonumber(string.sub(digits, 1, -10)) or 0, tonumber(string.sub(digits, -9))
  if sign == '' then return high, low end
  if low == 0 then return -high, 0 end
  return -high - 1, 1e9 - low
end

local function fits(high, low)
  return (high < 9223372036 or high == 9223372036 and low <= 854775807) and (high > -9223372037 or high == -9223372037 and low >= 145224192)
end

-- A value in the model is text, an integer in either form, or SUM for a decimal sum whose digits only Redis knows.
local SUM = true

local function addInteger(value, by)
  if value == SUM or type(value) == 'string' and value ~= '0' and not (#value <= 20 and string.find(value, '^%-?[1-9]%d*$')) then
    return nil, 'the value is not an integer'
  end
  local small = type(value) ~= 'table' and tonumber(value)
  if small and #by < 15 and small < 1e15 and small > -1e15 then return small + tonumber(by) end
  local high, low = split(value)
  if not fits(high, low) then return nil, 'the value does not fit in 64 bits' end
  local byHigh, byLow = split(by)
  high, low = high + byHigh, low + byLow
  if low >= 1e9 then high, low = high + 1, low - 1e9 end
  if not fits(high, low) then return nil, 'the sum does not fit in 64 bits' end
  return {high, low}
end

-- Redis adds in long doubles, which no sum of such numbers overflows.
local function addFloat(value)
  if type(value) ~= 'string' then return SUM end
  local mantissa = #value <= 1000 and (string.match(value, '^(.*)[eE][-+]?%d%d?%d?$') or value)
  if mantissa and string.find(mantissa, '^[-+]?%d*%.?%d*$') and string.find(mantissa, '%d') then return SUM end
  return nil, 'the value is not a number'
end

-- Redis writes a floating-point sum with no exponent, so a decimal can always be added to one.
local function playDecimal(value, by)
  if value == SUM then return SUM end
  if type(value) == 'number' then value = string.format('%.0f', value) end
  if type(value) == 'table' then value = addDecimal(string.format('%.0f000000000', value[1]), string.format('%.0f', value[2])) end
  return addDecimal(value, by)
end

-- For each key: its type; its values by field, or under WHOLE for a string; and whether it may have
-- gone with its last entry. Under EMPTIED, the values that the model lacks are not in Redis either.
local types, values, shrunk = {}, {}, {}
local WHOLE, EMPTIED = 1, 2
local counts = highest >= INCRBY

-- The changes of the record at hand are undone if it is refused.
local journal, logged = {}, 0
local function put(map, name, value)
  journal[logged + 1], journal[logged + 2], journal[logged + 3] = map, name, map[name]
  logged = logged + 3
  map[name] = value
end

-- Plays one command, whose arguments are ARGV[at] to ARGV[last], and returns why it would fail and whether that is in doubt.
local function play(code, key, at, last)
  if code == PEXPIRE then return end
  if code == SET or code == DEL then
    put(types, key, code == SET and 'string' or 'none')
    if counts then put(values, key, {code == SET and ARGV[at] or 0, true}) end
    return
  end
  local has, need, removes = types[key], needs[code], code == HDEL or code == ZREM
  if not has then
    has = call('TYPE', key).ok
    types[key] = has
  end
  if has ~= need then
    if has ~= 'none' then return 'it holds a ' .. has .. ', not a ' .. need, shrunk[key] end
    if removes then return end
    put(types, key, need)
  end
  if removes then put(shrunk, key, true) end
  if not counts or need ~= 'hash' and need ~= 'string' then return end

  local known = values[key]
  if not known then
    known = {false, has == 'none'}
    values[key] = known
  end
  if code == HSET then
    for i = at, last, 2 do put(known, ARGV[i], ARGV[i + 1]) end
  elseif code == HDEL then
    put(known, ARGV[at], 0)
  else
    local field = need == 'hash' and ARGV[at] or WHOLE
    local value = known[field] or not known[EMPTIED] and (field == WHOLE and call('GET', key) or field ~= WHOLE and call('HGET', key, field)) or 0
    local sum, reason = (code < INCRBYFLOAT and addInteger or code < INCRBYDECIMAL and addFloat or playDecimal)(value, ARGV[last])
    if reason then return reason, value == SUM end
    put(known, field, sum)
  end
end

if highest > PEXPIRE then
  local refused, at, current, begins, bad = {'refused'}, 8, -1, 1, false
  for i = 1, commands do
    local code, countHigh, countLow, recordHigh, recordLow = byte(shape, i * 5 - 4, i * 5)
    local after, record, key = at + countHigh * 256 + countLow, recordHigh * 256 + recordLow, KEYS[i]
    if record ~= current then
      current, begins, bad = record, i, false
      logged = 0
    end
    local reason, doubt
    if not bad then reason, doubt = play(code, key, at, after - 1) end
    if reason then
      for j = logged, 3, -3 do journal[j - 2][journal[j - 1]] = journal[j] end
      if doubt and begins > 1 then -- the chunk ends here, and the next one asks Redis
        commands, records = begins - 1, record
        break
      end
      local n = #refused
      bad, refused[n + 1], refused[n + 2], refused[n + 3], refused[n + 4] = true, tostring(first + record), names[code], key, reason
    end
    at = after
  end
  if #refused > 1 then return refused end
end

-- Redis checks its memory, its disk and its replicas at a script's first write only, so that is the marker.
local marker = prefix .. (first + records) .. ' 0'
if markerKey then call('SET', markerKey, marker) end
local at, current, done = 8, 0, skipped
for i = 1, commands do
  local code, countHigh, countLow, recordHigh, recordLow = byte(shape, i * 5 - 4, i * 5)
  local after, record = at + countHigh * 256 + countLow, recordHigh * 256 + recordLow
  if record ~= current then current, done = record, 0 end
  local reply
  if code < INCRBYDECIMAL then
    reply = try(names[code], KEYS[i], unpack(ARGV, at, after - 1))
  else
    reply = incrementDecimal(KEYS[i], code > INCRBYDECIMAL and ARGV[at], ARGV[after - 1])
  end
  if type(reply) == 'table' and reply.err then
    marker = prefix .. (first + record) .. ' ' .. done
    if markerKey then call('SET', markerKey, marker) end
    if highest == 0 and done == 0 then return {'ok', marker, tostring(first + record)} end
    return {'failed', names[code], KEYS[i], reply.err} -- as when the user may not run the command
  end
  at, done = after, done + 1
end
return {'ok', marker, tostring(first + records)}
