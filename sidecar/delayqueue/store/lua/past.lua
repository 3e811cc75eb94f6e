-- Looks an id up in the history.
-- ARGV: id, the history's keep in ms, 1 if it has or 0
-- Returns: {its last ending or false, the time from which no ending is missing}, or false if
--   some endings are not filed and the caller has not just seen to that
-- uses: clock, history

if ARGV[3] == '0' and redis.call('EXISTS', KEYS.unfiled) == 1 then return false end

local keep = tonumber(ARGV[2])
return {last_ending(ARGV[1], keep), whole_since(keep)}
