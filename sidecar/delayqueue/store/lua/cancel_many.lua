-- One step of cancelling many ids, all with a tag, or all.
-- ARGV: as shared/cancel.lua takes them, 1 for a dry run or 0, most items, then 'ids' and the ids,
--   or 'tag', the tag and the name to start after, or 'all'. A dry run cannot be of 'all'.
-- Returns: {{name, outcome}, ...}, for as many as it reached. Outcomes are those of `cancel_id`.
--   For 'all', false if a page must be unpacked first.
-- uses: cancel

local is_dry, most, kind = ARGV[6] == '1', tonumber(ARGV[7]), ARGV[8]

local function foretell(name)
  local record = record_of(name)
  if not record then return redis.call('HEXISTS', KEYS.letters, name) == 1 and 'stopped' or 'notFound' end
  cancelled_bytes = cancelled_bytes + #record
  return (is_alias(name) or maybe_sent(record) or token_of(name)) and 'stopped' or 'cancelled'
end

local function foretell_id(id)
  if is_declared(id) then return 'declared' end
  if earlier_of(id)[1] then return 'stopped' end
  return foretell(not record_of(id) and newest_letter(id) or id)
end

local function cancel_name(name)
  if is_declared(name) then return 'declared' end
  if kind == 'tag' and not has_tag(name, ARGV[9]) then
    if not is_dry then redis.call('ZREM', KEYS.tagged, ARGV[9] .. '\255' .. name) end
    return 'notFound'
  end
  return is_dry and foretell(name) or cancel_one(name)
end

-- Those that would be sent next come first. What is declared stays, so it must not fill the step.
local function first_of_all()
  local most_declared = #redis.call('HGETALL', KEYS.declared) -- two for each, as it may have an alias
  local names, last = {}, most + most_declared - 1
  local page = first_page()
  split_batches('-inf', '+inf')
  local up_to = page and digits(due_in(page)) or '+inf'
  for _, index in ipairs({
    redis.call('ZRANGE', KEYS.leases, 0, last),
    redis.call('ZRANGEBYSCORE', KEYS.due, '-inf', up_to, 'LIMIT', 0, last + 1),
    page and {} or redis.call('ZRANGE', KEYS.names, 0, last),
  }) do
    for _, name in ipairs(index) do
      if #names < most and not is_declared(name) then names[#names + 1] = name end
    end
  end
  return names
end

local names = kind == 'ids' and {unpack(ARGV, 9)}
  or kind == 'tag' and names_with(ARGV[9], ARGV[10], most)
  or first_of_all()
if kind == 'all' and #names == 0 and first_page() then return false end
local cancel = kind ~= 'ids' and cancel_name or is_dry and foretell_id or cancel_id
local reached, wanted = find_packed(names, 1, 1)
if not reached then return wanted end

local results = {}
for i, name in ipairs(names) do
  results[i] = {name, cancel(name)}
  if cancelled_bytes >= MAX_BYTES then break end
end
record_endings()
return results
