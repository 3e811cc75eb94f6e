-- Forgets some of the oldest bookmarks.
-- ARGV: the most to keep
-- Returns: how many it forgot

local excess = math.min(redis.call('ZCARD', KEYS.bookmarked) - tonumber(ARGV[1]), MAX_ITEMS)
if excess <= 0 then return 0 end
redis.call('HDEL', KEYS.bookmarks, unpack(redis.call('ZRANGE', KEYS.bookmarked, 0, excess - 1)))
return redis.call('ZREMRANGEBYRANK', KEYS.bookmarked, 0, excess - 1)
