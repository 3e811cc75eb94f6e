-- Acknowledges a whole batch at once.
-- ARGV: wake channel; shard; its token; 'later' or 'now' for when to file the endings, or '' if there
--   is no history; the items' summaries, joined; and if any is a run of a series, for each item the
--   record of the next run or ''
-- Returns: 1, or 0 with nothing done if the lease is no batch any more
-- uses: batches, finish, unfiled

local MOST_UNFILED = 500 -- leases; whoever asks the history next must wait for them to be filed

local token, filing, summaries = unpack(ARGV, 3, 5)
local batch = redis.call('ZRANGEBYSCORE', KEYS.batches, token, token)[1]
if not batch then return 0 end

local ids = remove_batch(batch)
if ARGV[6] then finish(ids, {unpack(ARGV, 6)}, 'delivered') else remove_items(ids, 'delivered') end
redis.call('HINCRBY', KEYS.state, 'delivered', #ids)
if filing == '' then return 1 end

redis.call('HINCRBY', KEYS.state, 'remembered', #ids)
local member = struct.pack('>I2', #ids) .. summaries .. batch
if filing == 'later' and redis.call('ZCARD', KEYS.unfiled) < MOST_UNFILED then
  redis.call('ZADD', KEYS.unfiled, digits(now), member)
else
  file(member, now, false)
end
return 1
