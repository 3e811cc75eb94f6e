-- Ends items that the sink has confirmed, and records their endings.
-- ARGV: wake channel, shard, then rows of name, token, ending or '' if there is no history, and the
--   record of the next run or ''
-- Returns: the numbers of the rows that were no longer leased
-- uses: leased, finish, history

-- A PUT during the send, often the receiver's own, ends the lease, but the item was delivered all
-- the same. That is recorded, unless the id has had an ending since the item fell due.
local function remember_replaced(id, ending)
  local pending, summary = redis.call('HGET', KEYS.items, id), summary_in(ending)
  if not pending or nonce_of(pending) == nonce_of(summary) then return end
  local last = ending_of(id)
  if last and ended_at(last) >= due_of(summary) then return end
  redis.call('HDEL', KEYS.history, id) -- a delete first, so that this works on a full Redis
  remember({id}, {id, ending})
end

local names, rows, missed = still_leased(3, 4)
for _, number in ipairs(missed) do
  local name, ending = ARGV[4 * number + 3], ARGV[4 * number + 5]
  -- A row that is missed by its id comes again by its full name.
  if ending ~= '' and name ~= id_of(name) then remember_replaced(id_of(name), ending) end
end
if #names == 0 then return missed end

finish_rows(names, rows, 3, DELIVERED)
redis.call('HINCRBY', KEYS.state, 'delivered', #names)
if ARGV[5] ~= '' then
  local ids, endings = {}, {}
  for i, row in ipairs(rows) do
    ids[i] = id_of(names[i])
    endings[2 * i - 1], endings[2 * i] = ids[i], ARGV[row + 2]
  end
  remember(ids, endings)
end
return missed
