-- A PUT during the send, often the receiver's own, ends the lease, but the item was delivered all
-- the same. This records that, unless the id has had an ending since the item fell due.
-- ARGV: rows of id, ending
-- uses: history, packed

local reached, wanted = find_packed(ARGV, 1, 2)
if not reached then return wanted end

for row = 1, #ARGV, 2 do
  local id, ending = ARGV[row], ARGV[row + 1]
  local pending, summary, last = record_of(id), summary_in(ending), ending_of(id)
  local is_replaced = pending and nonce_of(pending) ~= nonce_of(summary)
  if is_replaced and not (last and ended_at(last) >= due_of(summary)) then
    redis.call('HDEL', KEYS.history, id) -- a delete first, so that this works on a full Redis
    remember({id}, {id, ending})
  end
end
