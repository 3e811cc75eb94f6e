-- Looks ids up in the history.
-- ARGV: the history's keep in ms, 1 if the caller has just filed the endings or 0, then the ids
-- Returns: {the time from which no ending is missing, {each id's last ending or false, ...}}, or
--   false if the caller must first file some endings
-- uses: clock, history

if ARGV[2] == '0' and redis.call('EXISTS', KEYS.unfiled) == 1 then return false end

local keep, endings = tonumber(ARGV[1]), {}
for i = 3, #ARGV do endings[i - 2] = last_ending(ARGV[i], keep) end
return {whole_since(keep), endings}
