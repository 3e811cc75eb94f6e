-- uses: remove
-- Ends items whose lease has just been removed. `next_runs` has, for each, the record of its series'
-- next run or ''. That run takes the item's place in the same step, so a series cannot stop.
local function finish(names, next_runs, outcome)
  local ended, records, members, size = {}, {}, {}, 0
  local soonest, last_due, score = math.huge
  for i = 1, #names do
    local name, run = names[i], next_runs[i]
    if run == '' then
      ended[#ended + 1] = name
    else
      local due = due_of(run)
      if due ~= last_due then -- in a burst, most share one
        soonest, last_due, score = math.min(soonest, due), due, digits(due)
      end
      records[size + 1], members[size + 1] = name, score
      size = size + 2
      records[size], members[size] = run, name
    end
  end
  if #ended > 0 then remove_items(ended, outcome) end
  if size == 0 then return end
  local wake = watch_head(ARGV[1], ARGV[2])
  redis.call('HSET', KEYS.items, unpack(records))
  redis.call('ZADD', KEYS.due, unpack(members))
  if redis.call('EXISTS', KEYS.held) == 1 then redis.call('ZREM', KEYS.held, unpack(names)) end
  wake(soonest)
end

-- The same for the items of KEYS.leases whose rows start at `rows`, with the next run at `offset`.
local function finish_rows(names, rows, offset, outcome)
  redis.call('ZREM', KEYS.leases, unpack(names))
  local next_runs = {}
  for i, name in ipairs(names) do
    next_runs[i] = is_alias(name) and '' or ARGV[rows[i] + offset] -- an alias was replaced
  end
  finish(names, next_runs, outcome)
end
