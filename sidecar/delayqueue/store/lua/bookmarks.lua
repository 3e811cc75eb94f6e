-- ARGV: the history's keep in ms, then ids
-- Returns: {now rounded up, the time from which the history is whole, {each id's bookmark or false}}
-- uses: history

local found = {}
for i = 2, #ARGV do found[i - 1] = redis.call('HGET', KEYS.bookmarks, ARGV[i]) end
return {now_up, whole_since(tonumber(ARGV[1])), found}
