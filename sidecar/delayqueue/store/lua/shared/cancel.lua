-- uses: remove, letters, history, packed
-- The arguments of a script that uses this start: wake channel, shard, the history's keep in ms,
-- its room under dedupe or 0, the caller.
local keep, dedupe_room, by = tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local ended_ids, endings, cancelled_bytes = {}, {}, 0

local function note_ending(id, outcome, record)
  local n = #ended_ids + 1
  ended_ids[n], cancelled_bytes = id, cancelled_bytes + #record
  endings[2 * n - 1], endings[2 * n] = id, new_ending(outcome, summary_of(record), by)
  return outcome
end

local function record_endings()
  if keep > 0 and #ended_ids > 0 then remember(ended_ids, endings) end
end

-- Whether it is one of spec.schedules, or the run that an edit of one has left to finish.
local function is_declared(name)
  if not is_alias(name) then return redis.call('HEXISTS', KEYS.declared, name) == 1 end
  return is_declared(id_of(name)) and repeat_of(record_of(name)) ~= nil
end

-- Under dedupe, the ending keeps a later POST of this id from storing anything.
local function forestall(id)
  if dedupe_room == 0 or last_ending(id, keep) then return 'notFound' end
  if remembered() >= dedupe_room then return 'full' end
  note_ending(id, 'forestalled', '')
  return 'cancelled'
end

-- Removes one pending item or dead letter. Returns as `cancel_id` does.
local function cancel_one(name)
  make_loose(name)
  local record, was_sent = remove_pending(name)
  if not record then record, was_sent = remove_letter(name), true end
  if not record then return 'notFound' end
  return note_ending(id_of(name), was_sent and 'stopped' or 'cancelled', record)
end

-- Removes all that is pending under an id or, with nothing pending, its newest dead letter.
-- Returns 'cancelled' (what was pending never reached the sink), 'stopped' (it may have),
-- 'notFound', 'declared' (it is one of spec.schedules), or 'full' if dedupe has no room to record a
-- cancel that is early.
local function cancel_id(id)
  if is_declared(id) then return 'declared' end
  make_loose(id)
  local record, was_sent = remove_pending(id)
  local earlier = drop_earlier(id)
  local letter = not (record or earlier) and newest_letter(id)
  record = record or earlier or letter and remove_letter(letter)
  if not record then return forestall(id) end
  return note_ending(id, (was_sent or earlier or letter) and 'stopped' or 'cancelled', record)
end
