-- Finds an id's pending item or, with none, its newest earlier scheduling or dead letter.
-- ARGV: id
-- Returns: {now, entry or {record, 'dead'}, then the alias of an earlier scheduling}, or false
-- uses: clock, entry, names, packed

local id = ARGV[1]
local reached, wanted = find_packed({id}, 1, 1)
if not reached then return wanted end

local record = record_of(id)
if record then return {now, entry(id, record)} end

local alias = earlier_of(id)[1]
if alias then return {now, entry(alias, record_of(alias)), alias} end

local letter = newest_letter(id)
return letter and {now, {redis.call('HGET', KEYS.letters, letter), 'dead'}} or false
