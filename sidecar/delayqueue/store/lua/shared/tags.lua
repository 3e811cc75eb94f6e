-- uses: record
-- The index of tags. A member is a tag, the byte 255, and the name of an item or a dead letter.
-- Every series also has the empty tag, by which the forecast finds it.
local function members_for(name, marks)
  if not marks then return nil end
  local members = {marks['repeat'] and '\255' .. name or nil}
  for _, tag in ipairs(marks.tags or {}) do members[#members + 1] = tag .. '\255' .. name end
  return members[1] and members
end

local function add_tags(name, record)
  local members = members_for(name, marks_of(record))
  if not members then return end
  local rows = {}
  for i, member in ipairs(members) do rows[2 * i - 1], rows[2 * i] = 0, member end
  redis.call('ZADD', KEYS.tagged, unpack(rows))
end

-- Returns what `marks_of` does.
local function remove_tags(name, record)
  local marks = record and marks_of(record)
  local members = members_for(name, marks)
  if members then redis.call('ZREM', KEYS.tagged, unpack(members)) end
  return marks
end

-- A record that is damaged cannot take its members out, so the index may name one that lacks the tag.
local function has_tag(name, tag)
  local marks = marks_of(record_of(name) or redis.call('HGET', KEYS.letters, name) or '')
  for _, each in ipairs(marks and marks.tags or {}) do
    if each == tag then return true end
  end
  return false
end

-- Up to `most` names that have the tag, in byte order, after the name `after`.
local function names_with(tag, after, most)
  local prefix = tag .. '\255'
  local names = redis.call(
    'ZRANGEBYLEX', KEYS.tagged, '(' .. prefix .. after, '(' .. prefix .. '\255', 'LIMIT', 0, most
  )
  for i, member in ipairs(names) do names[i] = member:sub(#prefix + 1) end
  return names
end
