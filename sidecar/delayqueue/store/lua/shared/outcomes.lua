-- The byte for each outcome, in an ending and in a bookmark. history.py reads it.
local OUTCOMES = {delivered = 0, cancelled = 1, stopped = 2, purged = 3, forestalled = 4}
