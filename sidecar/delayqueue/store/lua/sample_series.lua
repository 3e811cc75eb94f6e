-- An even sample of the pending series, without their bodies.
-- ARGV: most records
-- Returns: {how many series there are, {record, ...}}
-- uses: record, ranks, packed, names

local size = redis.call('ZCARD', KEYS.index)
local first = size > 0 and rank_after(0, '\255') or 0 -- those with the empty tag come last
local total, names = size - first, {}
local count = math.min(total, tonumber(ARGV[1]))
for i = 0, count - 1 do
  local rank = first + math.floor(i * total / count)
  names[i + 1] = redis.call('ZRANGE', KEYS.index, rank, rank)[1]:sub(2)
end
local reached, wanted = find_packed(names, 1, 1)
if not reached then return wanted end

local records, bytes = {}, 0
for i, name in ipairs(names) do
  -- A run that an edit has set aside has no next one.
  local record = not is_alias(name) and record_of(name) or ''
  records[i], bytes = without_body(record), bytes + #record
  if bytes >= MAX_BYTES then break end
end
return {total, records}
