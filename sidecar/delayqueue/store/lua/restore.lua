-- Adds items and dead letters from an export. It records how far the run has come, so that sending
-- a part again brings back nothing that has been delivered or cancelled since.
-- ARGV: wake channel, shard, the run's name, 1 to write or 0 for a dry run, how far back to consult
--   the history in ms, 1 under dedupe or 0, then rows of: number, id, when, record, the time of its
--   next try or 0, 'item', 'earlier', 'dead' or 'over' (a series with no run left),
--   its full name or '' if it has no delivery yet,
--   the time of its export or '', and the `state` of a pending series that it is to replace or ''
-- Returns: {now, results}, for the rows that it reached. A result is 'added', 'there', 'ended',
--   'time', 'early', 'no room', or {the pending entry that has the id, 1 if this run has had the row
--   before}. Where an exported series meets a pending one, it is {'series', that one's entry, its
--   `state`, 1 if the exported run is known to have ended}, for progress.py to decide.
-- uses: clock, record, wake, entry, names, history, retries, letters, room, bookmarks

local MOST_REPLACED = 50 -- series in one call, as each may have to be unpacked

local last, wanted = find_packed(ARGV, 8, 9, true)
if not last then return wanted end

local wake = watch_head(ARGV[1], ARGV[2])
local run, writes, keep, dedupe = 'import:' .. ARGV[3], ARGV[4] == '1', tonumber(ARGV[5]), ARGV[6]
local reached = writes and tonumber(redis.call('HGET', KEYS.state, run)) or 0
local results, received, soonest, bytes = {}, 0, math.huge, 0
local members = {} -- for KEYS.due

-- Most imports go into a new store, which has none of these to consult for each row.
local has_history = keep > 0 and redis.call('EXISTS', KEYS.history, KEYS.archive) > 0
local has_bookmarks = keep > 0 and redis.call('EXISTS', KEYS.bookmarks) == 1
local has_full_names = redis.call('EXISTS', KEYS.letters, KEYS.earlier) > 0

local function index_added()
  if #members > 0 then redis.call('ZADD', KEYS.due, unpack(members)) end
  members = {}
end

-- Whether the history has the end of this scheduling, or of a later one that took its place.
-- Dead letters and earlier schedulings outlive the delivery of a later one.
local function has_ended(id, record, kind, name, exported_at, is_lone_run)
  local ending = has_history and last_ending(id, keep)
  if not ending then return false end
  local summary, identity = summary_in(ending), is_lone_run and stamp_of or nonce_of
  if identity(summary) == identity(record) then return true end
  if kind ~= 'item' and is_delivery(ending) then return false end
  return dedupe == '1' and not is_lone_run or name == '' and due_of(summary) == due_of(record)
    or ended_at(ending) >= exported_at
end

-- The same of a series by its bookmark, which outlasts the history.
local function has_left_off(id, record, exported_at)
  local ending = has_bookmarks and bookmarked_ending(id)
  return ending and (has_had(id, record) or ended_at(ending) >= exported_at)
end

-- An edited series waits for the run from before its edit, whichever of the two is imported first.
local function park(id)
  index_added()
  if must_wait(id, record_of(id)) and not redis.call('ZSCORE', KEYS.held, id) then
    unpack_item(id)
    redis.call('ZADD', KEYS.due, 'XX', digits(PARKED), id)
  end
end

local function add(kind, name, due, next_try, record)
  has_full_names = has_full_names or kind ~= 'item'
  if kind == 'dead' then return add_letter(name, digits(due), record) end
  redis.call('HSET', KEYS.items, name, record)
  if next_try > due then
    wait_for_retry(name, next_try, digits(due))
  else
    members[#members + 1], members[#members + 2] = digits(due), name
  end
  if kind == 'earlier' then redis.call('ZADD', KEYS.earlier, 0, name) end
  if next_try < soonest then soonest = next_try end
  add_tags(name, record)
  if has_full_names and is_run(record) then park(id_of(name)) end
end

-- Replaces the pending series only if it is still as the caller saw it.
local function meet_series(id, pending, record, due, next_try, is_over, to_replace)
  index_added() -- the pending series may be an earlier row
  local state = summary_of(pending) .. ((maybe_sent(pending) or token_of(id)) and 'tried' or '')
  if state ~= to_replace then return {'series', entry(id, pending), state, is_over and 1 or 0} end
  bytes = bytes + MAX_BYTES / MOST_REPLACED
  if writes then
    unpack_item(id)
    end_lease(id)
    redis.call('ZREM', KEYS.held, id)
    add('item', id, due, next_try, record)
  end
  return 'added'
end

local function restore(is_new, id, when, record, retry_at, kind, name, exported_at, to_replace)
  if kind == 'over' then return 'ended' end
  local due, pending = due_at(when), record_of(id)
  local next_try = math.max(due, tonumber(retry_at))
  if due_of(record) ~= due then record = with_due(record, due) end
  bytes, exported_at = bytes + #(pending or ''), tonumber(exported_at) or math.huge
  if (pending or has_bookmarks) and kind == 'item' and name ~= '' and repeat_of(record) then
    local is_over = has_left_off(id, record, exported_at)
    if repeat_of(pending) then
      is_over = is_over or has_ended(id, record, kind, name, exported_at)
      return meet_series(id, pending, record, due, next_try, is_over, to_replace)
    end
    if is_over then return 'ended' end
  end
  -- All the runs of a series share a nonce, so that does not tell one that is apart from it.
  local is_lone_run = kind ~= 'item' and is_run(record)
  if name ~= '' and (
    pending and not is_lone_run and nonce_of(pending) == nonce_of(record)
    or has_full_names
      and redis.call('HEXISTS', KEYS.letters, name) + redis.call('HEXISTS', KEYS.items, name) > 0
  ) then
    return 'there'
  end
  -- This comes before a conflict, as the pending item may be the next round under the same id.
  local is_same_time = pending and name == '' and due_of(pending) == due
  if not is_same_time and has_ended(id, record, kind, name, exported_at, is_lone_run) then return 'ended' end
  -- Even for a row that is not new: its first answer may have been lost, and been a conflict.
  if pending and kind == 'item' then
    index_added() -- the pending item may be an earlier row
    return {entry(id, pending), is_new and 0 or 1}
  end
  if not is_new then return 'there' end
  if kind == 'earlier' and format < 2 then return 'early' end
  if kind == 'earlier' and is_crowded(id) then return 'time' end
  if room <= 0 then return 'no room' end
  room = room - 1
  if writes then add(kind, kind == 'item' and id or name, due, next_try, record) end
  return 'added'
end

for row = 7, last - 1, 9 do
  local number = tonumber(ARGV[row])
  local result = restore(number > reached, unpack(ARGV, row + 1, row + 8))
  results[#results + 1] = result
  if result == 'early' or result == 'no room' then break end
  if number > reached then reached, received = number, received + 1 end
  if bytes >= MAX_BYTES then break end
end

index_added()
if writes and received > 0 then
  redis.call('HSET', KEYS.state, run, digits(reached))
  redis.call('HINCRBY', KEYS.state, 'received:' .. ARGV[3], received)
end
if soonest < math.huge then wake(soonest) end
return {now, results}
