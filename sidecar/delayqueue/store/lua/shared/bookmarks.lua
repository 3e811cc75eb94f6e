-- uses: clock, record
-- Where each series that gave an `at` left off. bookmarks.py describes a bookmark.
local DELIVERED, CANCELLED, STOPPED = 0, 1, 2 -- as in an ending

-- The `repeat` of a record's extras, if its series gave an `at`. Any other starts when declared.
local function repeat_with_at(marks)
  return marks and not marks.delay and marks['repeat']
end

-- For a series' pending run that is about to go, with no run to follow. `marks` are its extras.
local function leave_bookmark(id, record, marks, outcome)
  local rule = repeat_with_at(marks)
  if not rule or id:find('\255', 1, true) then return end
  local due, reached = due_of(record), (rule.run_at or 1) - 1
  if outcome ~= CANCELLED then
    reached = math.max(reached + 1, due <= now and due or 0) -- a run that was put back skips some
  elseif not rule.done and (rule.start or 0) > now then
    return -- it never began
  end
  local bookmark = struct.pack('>I6I6B', reached, now, outcome) .. summary_of(record) .. cmsgpack.pack(rule)
  redis.call('HSET', KEYS.bookmarks, id, bookmark)
  redis.call('ZADD', KEYS.bookmarked, digits(now), id)
end

-- Whether a series' first run is one that the id has had. The caller chose it by an older bookmark.
local function has_had(id, record)
  local bookmark = redis.call('HGET', KEYS.bookmarks, id)
  if not (bookmark and repeat_with_at(marks_of(record))) then return false end
  local reached, ended_at = struct.unpack('>I6I6', bookmark)
  return due_of(record) <= math.min(reached, ended_at)
end
