-- uses: record
-- Dead letters and earlier schedulings have full names: the id, the byte 255, then the delivery in
-- hex. In byte order, an id's names are together, and the one with the latest due time is last.
local MAX_EARLIER = 100 -- earlier schedulings of one id that are still being tried

local function id_of(name)
  return name:match('^[^\255]*')
end

local function newest_letter(id)
  return redis.call(
    'ZREVRANGEBYLEX', KEYS.names, '(' .. id .. '\255\255', '(' .. id .. '\255', 'LIMIT', 0, 1
  )[1]
end

-- The aliases of an id's earlier schedulings that are still being tried, newest first.
local function earlier_of(id)
  return redis.call('ZREVRANGEBYLEX', KEYS.earlier, '(' .. id .. '\255\255', '(' .. id .. '\255')
end

local function is_alias(name)
  return name:find('\255', 1, true) ~= nil
end

-- Whether a series' run from before an edit is still being tried. A redriven run is not that.
local function has_earlier_run(id)
  for _, alias in ipairs(earlier_of(id)) do
    if repeat_of(redis.call('HGET', KEYS.items, alias)) then return true end
  end
  return false
end

-- Whether the record must be parked, as the runs under one id never overlap.
local function must_wait(id, record)
  return repeat_of(record) ~= nil and has_earlier_run(id)
end

local function is_crowded(id)
  local low, high = '(' .. id .. '\255', '(' .. id .. '\255\255'
  return redis.call('ZRANGEBYLEX', KEYS.earlier, low, high, 'LIMIT', MAX_EARLIER - 1, 1)[1] ~= nil
end
