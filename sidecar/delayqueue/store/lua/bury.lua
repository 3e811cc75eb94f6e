-- Turns leased items into dead letters, which frees their ids.
-- ARGV: wake channel, shard, then rows of name, token, the letter's full name, due time, record, and
--   the record of the next run or ''
-- Returns: the numbers of the rows that were no longer leased
-- uses: leased, finish, letters

local names, rows, missed = still_leased(3, 6)
if #names == 0 then return missed end

finish_rows(names, rows, 5, 'stopped')
for _, row in ipairs(rows) do add_letter(unpack(ARGV, row + 2, row + 4)) end
return missed
