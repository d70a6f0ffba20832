-- Exact sums of decimal text, for write.lua, which follows this in one script.

-- Returns whether a number is negative, and its digits on each side of the point. It returns nothing for other text.
local function readDecimal(text)
  local sign, whole, fraction, rest = string.match(text, '^([-+]?)(%d*)%.?(%d*)(.*)$')
  if #whole + #fraction == 0 then return end
  if rest == '' then return sign == '-', whole, fraction end
  -- INCRBYFLOAT takes an exponent, and Java writes one from ten million up.
  local exponent = string.match(rest, '^[eE]([-+]?%d%d?%d?)$')
  if not exponent then return end
  exponent = tonumber(exponent)
  local point = #whole + exponent
  local digits = string.rep('0', math.max(-point, 0)) .. whole .. fraction .. string.rep('0', math.max(exponent - #fraction, 0))
  point = math.max(point, 0)
  return sign == '-', string.sub(digits, 1, point), string.sub(digits, point + 1)
end

-- Lua's numbers are exact to 2^53 only, so digits are added 14 at a time.
local function addDecimal(value, by)
  local negative, whole, fraction = readDecimal(value)
  if not whole then return nil, 'the value is not a decimal number' end
  local byNegative, byWhole, byFraction = readDecimal(by)
  local scale = math.max(#fraction, #byFraction)
  local width = math.ceil((math.max(#whole, #byWhole) + 1 + scale) / 14) * 14
  local a = string.rep('0', width - scale - #whole) .. whole .. fraction .. string.rep('0', scale - #fraction)
  local b = string.rep('0', width - scale - #byWhole) .. byWhole .. byFraction .. string.rep('0', scale - #byFraction)
  local direction = negative == byNegative and 1 or -1
  if direction < 0 and a < b then
    local smaller = a -- The Lua of miniredis gets a, b = b, a wrong.
    a = b
    b, negative = smaller, byNegative
  end

  local groups, carry = {}, 0
  for i = 1, width / 14 do groups[i] = '' end
  for i = width / 14, 1, -1 do
    local sum = tonumber(string.sub(a, i * 14 - 13, i * 14)) + direction * tonumber(string.sub(b, i * 14 - 13, i * 14)) + carry
    carry = sum < 0 and -1 or sum >= 1e14 and 1 or 0
    groups[i] = string.format('%014.0f', sum - carry * 1e14)
  end
  local digits = table.concat(groups)
  local first, point = string.find(digits, '[1-9]'), width - scale
  local text = (negative and first and '-' or '') .. string.sub(digits, math.min(first or point, point), point)
  return scale > 0 and text .. '.' .. string.sub(digits, point + 1) or text
end

-- Replies as a command would. The field is false for a string.
local function incrementDecimal(key, field, by)
  local value
  if field then value = redis.pcall('HGET', key, field) else value = redis.pcall('GET', key) end
  if type(value) == 'table' then return value end
  local sum, reason = addDecimal(value or '0', by)
  if reason then return {err = reason} end
  if field then return redis.pcall('HSET', key, field, sum) end
  local reply = redis.pcall('SET', key, sum, 'KEEPTTL')
  if type(reply) ~= 'table' or not reply.err or not string.find(reply.err, 'syntax') then return reply end
  -- Redis 5 has no KEEPTTL.
  local left = redis.call('PTTL', key)
  if left < 0 then return redis.pcall('SET', key, sum) end
  return redis.pcall('SET', key, sum, 'PX', math.max(left, 1))
end

