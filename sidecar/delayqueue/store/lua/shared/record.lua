-- Reads and edits records. record.py describes their layout.
local HEADER = 20

local function with_due(record, due)
  return struct.pack('>I6', due) .. record:sub(7)
end

local function with_delivery(record, due, nonce)
  return struct.pack('>I6', due) .. nonce .. record:sub(15)
end

local function due_of(record)
  return (struct.unpack('>I6', record))
end

-- The due time and the nonce, which together are the delivery.
local function stamp_of(record)
  return record:sub(1, 14)
end

-- The stamp and the attempts, as the history keeps them. A damaged record gives zeros.
local function summary_of(record)
  return #record < HEADER and string.rep('\0', 16) or record:sub(1, 16)
end

local function nonce_of(record)
  return record:sub(7, 14)
end

-- The sizes of the last error and of the extras, which lie between the header and the body.
local function sizes(record)
  if #record < HEADER then return 0, 0 end
  return struct.unpack('>BI2', record, 18)
end

local function last_error(record)
  return record:sub(HEADER + 1, HEADER + sizes(record))
end

local function without_body(record)
  local error_size, extras_size = sizes(record)
  return record:sub(1, HEADER + error_size + extras_size)
end

local function maybe_sent(record)
  return #record < HEADER or record:byte(17) % 8 >= 4
end

-- The extras, as item.py has them, if the record says that scripts must read them.
local function marks_of(record)
  if #record < HEADER or record:byte(17) < 8 then return nil end
  local error_size, size = sizes(record)
  local is_whole, extras = pcall(cmsgpack.unpack, record:sub(HEADER + error_size + 1, HEADER + error_size + size))
  return is_whole and type(extras) == 'table' and extras or nil
end

-- The `repeat` of a series' run, unless the series has left that run behind.
local function repeat_of(record)
  local marks = marks_of(record or '')
  return marks and marks['repeat']
end

local function is_run(record)
  local marks = marks_of(record)
  return marks and (marks['repeat'] or marks.lone_run)
end

-- The record with a new due time, no attempts spent and no last error.
local function restarted(record, due)
  if #record < HEADER then return record end
  return struct.pack('>I6', due) .. nonce_of(record) .. '\0\0' .. record:sub(17, 17) .. '\0'
    .. record:sub(19, HEADER) .. record:sub(HEADER + sizes(record) + 1)
end

local packed = {} -- by id, the records that packed.lua has found

local function record_of(name)
  return packed[name] or redis.call('HGET', KEYS.items, name)
end
