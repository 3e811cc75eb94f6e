-- Carries out the step that declaring.py has chosen for the PUT of a series, if the item that it
-- saw is still the pending one.
-- ARGV: wake channel, shard, request or '', id, that item's stamp or '', the step, the new record,
--   an alias for the pending run, and for one of spec.schedules their version and its digest
-- The steps: 'replace' whatever has the id; 'edit' a run that has not begun; 'follow' a run that
--   has, which is set aside and ends first; 'end' the series with such a run; 'keep' the series as
--   it is. 'none' only finds a kept answer.
-- Returns: as `once` does, {the due time, 1 if it replaced something or 0}, or else 'new',
--   'changed', 'no room', 'declared' (only spec.schedules may change it) or 'outdated' (those have a
--   newer version)
-- uses: replace, aside, answers

local request, id, stamp, step, record, alias, version, digest = unpack(ARGV, 3)
local reached, wanted = find_packed({id}, 1, 1)
if not reached then return wanted end

local pending = record_of(id)
local is_parked = tonumber(redis.call('ZSCORE', KEYS.due, id)) == PARKED

if request == '' or redis.call('HEXISTS', KEYS.answers, request) == 0 then
  if step == 'none' then return {'new'} end
  if version ~= '' and version ~= redis.call('HGET', KEYS.state, 'declared') then return {'outdated'} end
  if version == '' and step ~= 'keep' and redis.call('HEXISTS', KEYS.declared, id) == 1 then
    return {'declared'}
  end
  if stamp ~= stamp_of(pending or '') then return {'changed'} end
  if step == 'replace' and has_had(id, record) then return {'changed'} end
  if version == '' and lacks_room_for(id) then return {'no room'} end
  if step == 'edit' and not is_parked and due_of(pending) <= now then return {'changed'} end
end

local function times_of(run)
  local rule = repeat_of(run)
  return cmsgpack.pack(rule.start, rule.cron, rule.every, rule.time_zone, rule.dialect)
end

return once(request, function()
  local replaced = 1
  if step == 'replace' then
    replaced = replace(id, record)
  elseif step == 'end' then
    unpack_item(id)
    set_aside(id, alias, pending)
    remove_pending(id)
    leave_bookmark(id, pending, marks_of(pending), 'stopped')
  elseif step ~= 'keep' then
    unpack_item(id)
    local wake = watch_head(ARGV[1], ARGV[2])
    if step == 'follow' then set_aside(id, alias, pending) end
    redis.call('HSET', KEYS.items, id, record)
    local score = (is_parked or step == 'follow') and PARKED or due_of(record)
    redis.call('ZADD', KEYS.due, digits(score), id)
    local marks = remove_tags(id, pending)
    if times_of(record) ~= times_of(pending) then -- the old times may come back
      leave_bookmark(id, pending, marks, step == 'follow' and 'stopped' or 'cancelled')
    end
    add_tags(id, record)
    wake(score)
  end
  if version ~= '' then redis.call('HSET', KEYS.declared, id, digest) end
  return {due_of(record), replaced}
end)
