-- uses: batches, clock, record, wake, names, tags, bookmarks
-- Every script that uses this has the wake channel and the shard as its first arguments.

-- Lets a series go on, once the run from before its edit has ended.
local function unpark(id)
  if tonumber(redis.call('ZSCORE', KEYS.due, id)) ~= PARKED or has_earlier_run(id) then return end
  local record = redis.call('HGET', KEYS.items, id) or ''
  local due = #record < HEADER and now or due_of(record)
  redis.call('ZADD', KEYS.due, digits(due), id)
  announce(ARGV[1], ARGV[2], due)
end

-- Removes what is left of items that are neither leased nor waiting any more. `outcome` is for the
-- bookmark of any series among them.
local function remove_items(names, outcome)
  if redis.call('EXISTS', KEYS.tagged) == 1 then
    for _, name in ipairs(names) do
      local record = redis.call('HGET', KEYS.items, name)
      leave_bookmark(name, record, remove_tags(name, record), outcome)
    end
  end
  redis.call('HDEL', KEYS.items, unpack(names))
  if redis.call('EXISTS', KEYS.held) == 1 then redis.call('ZREM', KEYS.held, unpack(names)) end
  if redis.call('EXISTS', KEYS.earlier) == 0 then return end
  for _, name in ipairs(names) do
    if is_alias(name) and redis.call('ZREM', KEYS.earlier, name) == 1 then
      unpark(id_of(name))
    end
  end
end

-- Removes a pending item in any state. Returns its record and whether it may have been sent, or
-- nothing if no item has that name. Only an item that has begun gets an alias.
local function remove_pending(name)
  local record = redis.call('HGET', KEYS.items, name)
  local in_flight = end_lease(name)
  if redis.call('ZREM', KEYS.due, name) == 0 and not (record or in_flight) then return nil end
  local was_sent = in_flight or is_alias(name) or maybe_sent(record or '')
  remove_items({name}, was_sent and 'stopped' or 'cancelled')
  return record or '', was_sent
end

-- Removes an id's earlier schedulings. Returns the record of the newest, if there was one.
local function drop_earlier(id, spares_runs)
  local newest
  for _, alias in ipairs(earlier_of(id)) do
    local is_spared = spares_runs and is_run(redis.call('HGET', KEYS.items, alias) or '')
    local record = not is_spared and remove_pending(alias)
    newest = newest or record
  end
  return newest
end
