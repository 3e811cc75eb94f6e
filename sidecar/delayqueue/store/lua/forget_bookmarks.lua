-- Forgets some of the oldest bookmarks.
-- ARGV: the most to keep
-- Returns: how many are left

local count = redis.call('ZCARD', KEYS.bookmarked)
local excess = math.min(count - tonumber(ARGV[1]), MAX_ITEMS)
if excess <= 0 then return count end
redis.call('HDEL', KEYS.bookmarks, unpack(redis.call('ZRANGE', KEYS.bookmarked, 0, excess - 1)))
return count - redis.call('ZREMRANGEBYRANK', KEYS.bookmarked, 0, excess - 1)
