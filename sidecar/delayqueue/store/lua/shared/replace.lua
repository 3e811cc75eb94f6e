-- uses: remove, letters, room
local function lacks_room_for(id)
  return room <= 0 and not record_of(id) and not newest_letter(id)
end

-- Stores a record in place of whatever its id names. Ending the lease fences off a send under way.
-- The first write grows data, so a full Redis refuses it. Returns 1 if it replaced something, or 0.
local function replace(id, record)
  unpack_item(id)
  local wake, old = watch_head(ARGV[1], ARGV[2]), redis.call('HGET', KEYS.items, id)
  redis.call('HSET', KEYS.items, id, record)
  local was_sent = old and (token_of(id) or maybe_sent(old)) -- `token_of` splits its batch
  redis.call('ZREM', KEYS.leases, id)
  redis.call('ZREM', KEYS.held, id)
  redis.call('ZADD', KEYS.due, digits(must_wait(id, record) and PARKED or due_of(record)), id)
  leave_bookmark(id, old, remove_tags(id, old), was_sent and 'stopped' or 'cancelled')
  add_tags(id, record)
  wake(due_of(record))
  local spares_runs = is_run(record) -- a new series will not send an old one's dead runs again
  local earlier = drop_earlier(id, spares_runs)
  local letter = not (old or earlier) and newest_letter(id)
  if letter and spares_runs and is_run(redis.call('HGET', KEYS.letters, letter) or '') then return 0 end
  return (old or earlier or letter and remove_letter(letter)) and 1 or 0
end
