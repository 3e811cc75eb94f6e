-- uses: clock, record, names, outcomes
-- Where each series that gave an `at` left off. bookmarks.py describes a bookmark.

-- The `repeat` of a record's extras, if its series gave an `at`. Any other starts when declared.
local function repeat_with_at(marks)
  return marks and not marks.delay and marks['repeat']
end

-- The ending within an id's bookmark, as history.lua reads it.
local function bookmarked_ending(id)
  local bookmark = redis.call('HGET', KEYS.bookmarks, id)
  return bookmark and bookmark:sub(7, 29)
end

-- For a series' run that is about to go, with no run to follow. `marks` are its extras. A run with
-- an alias only gives its outcome to the bookmark that it left when it was set aside.
local function leave_bookmark(name, record, marks, outcome)
  local rule, id = repeat_with_at(marks), name
  if not (rule and (rule.done or outcome ~= 'cancelled')) then return end -- it has had no run
  if is_alias(name) then
    id = id_of(name)
    if stamp_of((bookmarked_ending(id) or ''):sub(8)) ~= stamp_of(record) then return end
  end
  local due, reached = due_of(record), (rule.run_at or 1) - 1
  if outcome ~= 'cancelled' then
    reached = math.max(reached + 1, due <= now and due or 0) -- a run that was put back skips some
  end
  local head = struct.pack('>I6I6B', reached, now, OUTCOMES[outcome])
  redis.call('HSET', KEYS.bookmarks, id, head .. summary_of(record) .. cmsgpack.pack(rule))
  redis.call('ZADD', KEYS.bookmarked, digits(now), id)
end

-- Whether this same series has had the run, as when it ran to its end since the caller looked.
local function has_had(id, record)
  local bookmark = redis.call('HGET', KEYS.bookmarks, id)
  if not (bookmark and repeat_with_at(marks_of(record))) then return false end
  local reached, _, _, summary = struct.unpack('>I6I6Bc16', bookmark)
  return nonce_of(summary) == nonce_of(record) and due_of(record) <= reached
end
