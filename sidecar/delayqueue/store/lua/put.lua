-- Adds items. The first write grows data, so a full Redis refuses it.
--
-- A row whose id is pending gets that item back, and repeats.py decides what the row is. It may
-- then come again with a verdict, which holds only while the same item has the id.
--
-- ARGV: wake channel, shard, the history's keep in ms, its room under dedupe or 0, then rows of id,
--   when, record, and a note or ''. adding.py describes a note.
-- Returns: {now rounded up, results}. Rows past the last result were not reached. A result is
--   1 (added), {'pending', entry}, {'ended', ending, the time from which none is missing},
--   {'repeat', then the kept answer less its position}, 'same', 'crowded', 'early', 'no room',
--   'full' if dedupe has no room, or 'changed' for a series whose bookmark has.
-- uses: clock, record, wake, entry, names, history, answers, aside, room, bookmarks

-- Position, 1 if added, the item's due time, the due time asked for, the time of the answer.
local ANSWER, ANSWER_SIZE = '>I2BI6I6I6', 21

local reached, wanted = find_packed(ARGV, 5, 4, true)
if not reached then return wanted end

local keep, dedupe_room = tonumber(ARGV[3]), tonumber(ARGV[4])
local is_full = dedupe_room > 0 and remembered() >= dedupe_room

local has_earlier = redis.call('EXISTS', KEYS.earlier) == 1

local wake = watch_head(ARGV[1], ARGV[2])
local results, members, soonest, bytes = {}, {}, math.huge, 0
local answers, changed = {}, {} -- by request: its rows' answers, and those as strings to keep

-- Returns request, position, stamp and alias.
local function read_note(note)
  if note == '' then return '', 0, '', '' end
  local position, request_size, stamp_size, at = struct.unpack('>I2BB', note)
  local stamp_at, alias_at = at + request_size, at + request_size + stamp_size
  return note:sub(at, stamp_at - 1), position, note:sub(stamp_at, alias_at - 1), note:sub(alias_at)
end

local function answers_to(request)
  if not answers[request] then
    local kept, found = redis.call('HGET', KEYS.answers, request) or '', {}
    for at = 1, #kept, ANSWER_SIZE do
      found[struct.unpack('>I2', kept, at)] = kept:sub(at, at + ANSWER_SIZE - 1)
    end
    found.kept, answers[request] = kept, found
  end
  return answers[request]
end

local function note_answer(request, position, added, due, asked)
  if request == '' then return end
  local answer = struct.pack(ANSWER, position, added, due, asked, now_up)
  answers[request][position] = answer
  changed[request] = changed[request] or {answers[request].kept}
  table.insert(changed[request], answer)
end

-- For a row whose id is pending. Returns its result, or nothing if the row has taken the id.
local function meet(id, record, request, position, stamp, alias)
  local pending = record_of(id)
  bytes = bytes + #pending
  if stamp ~= stamp_of(pending) then return {'pending', entry(id, pending)} end
  if alias == '' then
    note_answer(request, position, 0, due_of(pending), due_of(record))
    return 'same'
  end
  if format < 2 then return 'early' end -- pods that only know format 1 cannot send an alias
  if is_crowded(id) then return 'crowded' end
  if room <= 0 then return 'no room' end
  unpack_item(id)
  set_aside(id, alias, pending)
  redis.call('HSET', KEYS.items, id, record)
end

local when, due, score
for row = 5, reached, 4 do
  if ARGV[row + 1] ~= when then -- most batches have one delay
    when = ARGV[row + 1]
    due = due_at(when)
    score, soonest = digits(due), math.min(soonest, due)
  end
  local id, record, note = ARGV[row], with_due(ARGV[row + 2], due), ARGV[row + 3]
  local request, position, stamp, alias = read_note(note)
  local is_marked = record:byte(17) >= 8 -- which spares most rows two calls
  local first = request ~= '' and answers_to(request)[position]
  local needs_dedupe = dedupe_room > 0 and not packed[id] and redis.call('HEXISTS', KEYS.items, id) == 0
  local ending = needs_dedupe and last_ending(id, keep)

  local result
  if first then
    local _, added, first_due, asked, answered_at = struct.unpack(ANSWER, first)
    result = {'repeat', added, first_due, asked, answered_at}
  elseif due == 0 and is_run(record) then -- a series with no run left, sent only for a kept answer
    result = 'same'
  elseif ending then
    result = {'ended', ending, whole_since(keep)}
  elseif needs_dedupe and is_full then
    result = 'full'
  elseif is_marked and has_had(id, record) and not record_of(id) then
    result = 'changed'
  elseif room <= 0 and not record_of(id) then
    result = 'no room'
  elseif packed[id] or redis.call('HSETNX', KEYS.items, id, record) == 0 then
    result = meet(id, record, request, position, stamp, alias)
  end
  if not result then
    room = room - 1
    local is_parked = has_earlier and is_marked and must_wait(id, record)
    members[#members + 1], members[#members + 2] = is_parked and digits(PARKED) or score, id
    if is_marked then add_tags(id, record) end
    note_answer(request, position, 1, due, due)
  end
  results[#results + 1] = result or 1
  if bytes >= MAX_BYTES then break end
end

if #members > 0 then
  redis.call('ZADD', KEYS.due, unpack(members))
  wake(soonest)
end
for request, parts in pairs(changed) do keep_answer(request, table.concat(parts)) end
return {now_up, results}
