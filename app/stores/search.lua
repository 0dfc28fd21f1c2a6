-- One page of a search through a server's keys, for what erasure cannot reach by links that were evicted.
-- ARGV holds the SCAN cursor, 's' or 'u' for the keys of sessions or of users, 1 if Redis is known to have
-- evicted keys, then the ids wanted: users in sessions and their links, or sessions in users' clicks and links.
-- Returns the next cursor, and a pair for each find: the hexadecimal hash in the key, and the id.

local call, sub = redis.call, string.sub
local wanted, found = {}, {}
for i = 4, #ARGV do wanted[ARGV[i]] = true end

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
  local at = #FORMAT_1 + 1
  while sub(value, at, at + #OWNER_HEAD - 1) == OWNER_HEAD do
    note(key, sub(value, at + #OWNER_HEAD, at + #OWNER_HEAD + 7))
    at = at + EVENT
  end
  -- A full session whose links were evicted may be anybody's, so it follows them.
  local full = #value == #FORMAT_1 + FULL and sub(value, 1, #FORMAT_1) <= FORMAT_2
  if full and ARGV[3] == '1' and not redis.pcall('ZSCORE', key .. LINKS, COMPLETE) then call('DEL', key) end
end

local function search_history(key, value)
  for at = #FORMAT_1 + 1, #value, DATED_CLICK do note(key, sub(value, at + EVENT, at + CLICK - 1)) end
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
