-- Reads which of spec.schedules a shard holds. Given versions, it first moves from one to the next,
-- and ends the series that are named.
-- ARGV: as shared/cancel.lua takes them, the version that the caller saw, its own, then rows of id
--   and the digest to record for a series that has no further run, or '' for one that was removed
-- Returns: {the version or '', {id, digest, ...}}
-- uses: cancel

local reached, wanted = find_packed(ARGV, 8, 2)
if not reached then return wanted end

local version = redis.call('HGET', KEYS.state, 'declared') or ''
if ARGV[6] == version then
  version = ARGV[7]
  redis.call('HDEL', KEYS.state, 'declared') -- a delete first, so that this works on a full Redis
  redis.call('HSET', KEYS.state, 'declared', version)
  for row = 8, #ARGV, 2 do
    local id, digest = ARGV[row], ARGV[row + 1]
    redis.call('HDEL', KEYS.declared, id)
    if digest ~= '' then
      cancel_one(id) -- a run from before an edit still finishes
      redis.call('HSET', KEYS.declared, id, digest)
    elseif record_of(id) or has_earlier_run(id) then
      cancel_id(id)
    end
  end
  record_endings()
end
return {version, redis.call('HGETALL', KEYS.declared)}
