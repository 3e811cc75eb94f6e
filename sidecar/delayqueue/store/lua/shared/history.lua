-- uses: clock, archive, outcomes
-- The history. history.py describes an ending, and the lists of ids in KEYS.endings.
local SHORT_LIST = 256 -- bytes; a list this short takes in the next, as each costs about 100 more

local function new_ending(outcome, summary, by)
  return struct.pack('>I6B', now, OUTCOMES[outcome]) .. summary .. by
end

local function ended_at(ending)
  return (struct.unpack('>I6', ending))
end

local function is_delivery(ending)
  return ending:byte(7) == 0
end

-- What `summary_of` gave for the record, which record.lua's functions can read.
local function summary_in(ending)
  return ending:sub(8, 23)
end

local function ending_of(id)
  return redis.call('HGET', KEYS.history, id) or archived_ending(id)
end

-- An id's last ending, if that is no older than `keep` ms.
local function last_ending(id, keep)
  local ending = ending_of(id)
  return ending and ended_at(ending) > now - keep and ending
end

-- The time from which no ending is missing.
local function whole_since(keep)
  local since = format >= 2 and tonumber(redis.call('HGET', KEYS.state, 'since')) or now
  return math.max(since, now - keep)
end

local function remembered()
  return tonumber(redis.call('HGET', KEYS.state, 'remembered')) or 0
end

-- Notes that these ids ended at that time.
local function add_to_list(ids, time)
  local list = table.concat(ids, '\255') .. '\255'
  local newest = #list < SHORT_LIST and redis.call('ZRANGE', KEYS.endings, -1, -1)[1]
  if newest and #newest < SHORT_LIST and time == now then
    redis.call('ZREM', KEYS.endings, newest)
    list = newest .. list
  else
    list = struct.pack('>I6', redis.call('HINCRBY', KEYS.state, 'lists', 1)) .. list
  end
  redis.call('ZADD', KEYS.endings, digits(time), list)
end

-- Records the endings of `ids`. `rows` holds each id and then its ending.
local function remember(ids, rows)
  redis.call('HSET', KEYS.history, unpack(rows))
  redis.call('HINCRBY', KEYS.state, 'remembered', #ids)
  add_to_list(ids, now)
end
