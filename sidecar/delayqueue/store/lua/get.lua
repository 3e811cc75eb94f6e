-- Finds an id's pending item or, with none, its newest earlier scheduling or dead letter.
-- ARGV: id
-- Returns: {its name, entry or {record, 'dead'}, now}, or false
-- uses: clock, entry, names, packed

local id = ARGV[1]
local reached, wanted = find_packed({id}, 1, 1)
if not reached then return wanted end

local record = record_of(id)
local name = record and id or earlier_of(id)[1]
if name then return {name, entry(name, record or record_of(name)), now} end

local letter = newest_letter(id)
return letter and {letter, {redis.call('HGET', KEYS.letters, letter), 'dead'}, now} or false
