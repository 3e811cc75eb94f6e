-- ARGV: the history's keep in ms, then ids
-- Returns: {now rounded up, the time from which the history is whole, {each id's bookmark or false}}
-- uses: history

local found = #ARGV > 1 and redis.call('HMGET', KEYS.bookmarks, unpack(ARGV, 2)) or {}
return {now_up, whole_since(tonumber(ARGV[1])), found}
