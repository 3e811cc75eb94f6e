-- ARGV: ids
-- Returns: {now, {the entry of the item that has the id or false, ...}} for the first id, and as
--   many more as it has time for
-- uses: clock, entry, packed

local reached, wanted = find_packed(ARGV, 1, 1, true)
if not reached then return wanted end

local entries, bytes = {}, 0
for i = 1, reached do
  if bytes >= MAX_BYTES then break end
  local record = record_of(ARGV[i])
  entries[i], bytes = record and entry(ARGV[i], record), bytes + #(record or '')
end
return {now, entries}
