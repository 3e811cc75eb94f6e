-- uses: clock, record, outcomes
-- Where each series that gave an `at` left off. bookmarks.py describes a bookmark.

-- The `repeat` of a record's extras, if its series gave an `at`. Any other starts when declared.
local function repeat_with_at(marks)
  return marks and not marks.delay and marks['repeat']
end

-- For a series' pending run that is about to go, with no run to follow. `marks` are its extras.
local function leave_bookmark(id, record, marks, outcome)
  local rule = repeat_with_at(marks)
  local has_run = rule and (rule.done or outcome ~= 'cancelled')
  if not has_run or id:find('\255', 1, true) then return end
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
