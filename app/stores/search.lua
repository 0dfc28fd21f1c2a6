-- One page of a search through a server's keys, for what erasure cannot reach by links that were evicted.
-- ARGV holds the SCAN cursor, 's' or 'u' for the keys of sessions or of users, then the ids wanted: users in
-- sessions and their links, or sessions in users' clicks and links.
-- Returns the next cursor, and a pair for each find: the hexadecimal hash in the key, and the id. A session
-- that does not name all its users is paired with NOBODY too.

local call, sub = redis.call, string.sub
local wanted, found = { [NOBODY] = true }, {}
for i = 3, #ARGV do wanted[ARGV[i]] = true end

local function note(key, id)
  if wanted[id] then found[#found + 1] = { sub(key, 7, 22), id } end
end

-- It walks the shorter of the two lists, because a bot's are long.
local function search_links(links)
  local count = redis.pcall('ZCARD', links)
  if type(count) ~= 'number' then return end
  if count <= #ARGV then
    for _, id in ipairs(call('ZRANGE', links, '0', '-1')) do note(links, id) end
  else
    for id in pairs(wanted) do
      if call('ZSCORE', links, id) then note(links, id) end
    end
  end
end

local function search_session(key, value)
  local header = sub(value, 1, HEADER)
  if header ~= FORMAT_1 and header ~= FORMAT_2 or (#value - HEADER) % EVENT ~= 0 then return end
  local owners, all_named = owners_of(value)
  for _, owner in ipairs(owners) do
    if owner ~= NOBODY then note(key, owner) end
  end
  if #owners >= MAX_OWNERS then
    call('DEL', key) -- it had no room to name more users, and may be shared with any
  elseif not all_named then
    note(key, NOBODY)
  end
end

local function search_history(key, value)
  for at = HEADER + 1, #value, DATED_CLICK do note(key, sub(value, at + EVENT, at + CLICK - 1)) end
end

local search_value = ARGV[2] == 's' and search_session or search_history
local page = call('SCAN', ARGV[1], 'MATCH', 'aha:{' .. ARGV[2] .. '*', 'COUNT', '500')
for _, key in ipairs(page[2]) do
  if sub(key, -#LINKS) == LINKS then
    search_links(key)
  else
    local value = redis.pcall('GET', key)
    if type(value) == 'string' then search_value(key, value) end
  end
end
return { page[1], found }
