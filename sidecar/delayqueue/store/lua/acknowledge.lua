-- Ends items that the sink has confirmed, and records their endings.
-- ARGV: wake channel, shard, then rows of name, token, ending or '' if there is no history, and the
--   record of the next run or ''
-- Returns: the numbers of the rows that were no longer leased
-- uses: leased, finish, history

local names, rows, missed = still_leased(3, 4)
if #names == 0 then return missed end

finish_rows(names, rows, 3, 'delivered')
redis.call('HINCRBY', KEYS.state, 'delivered', #names)
if ARGV[5] ~= '' then
  local ids, endings = {}, {}
  for i, row in ipairs(rows) do
    ids[i] = id_of(names[i])
    endings[2 * i - 1], endings[2 * i] = ids[i], ARGV[row + 2]
  end
  remember(ids, endings)
end
return missed
