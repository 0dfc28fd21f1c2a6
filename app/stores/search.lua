-- One page of a search through a server's keys, for what erasure cannot reach by links that were evicted.
-- ARGV holds the SCAN cursor, 's' or 'u' for the keys of sessions or of users, then the ids wanted: users
-- among sessions' links, or sessions among users' links and clicks.
-- Returns the next cursor, and a pair for each find: the hexadecimal hash in the key, and the id.

local call, sub = redis.call, string.sub
local wanted, found = {}, {}
for i = 3, #ARGV do wanted[ARGV[i]] = true end

local function note(key, id)
  if wanted[id] then found[#found + 1] = { sub(key, 7, 22), id } end
end

-- Returns whether there are any links. It walks the shorter of the two lists, because a bot's are long.
local function search_links(links)
  local count = redis.pcall('ZCARD', links)
  if type(count) ~= 'number' or count == 0 then return false end
  if count <= #ARGV then
    for _, id in ipairs(call('ZRANGE', links, '0', '-1')) do note(links, id) end
  else
    for id in pairs(wanted) do
      if call('ZSCORE', links, id) then note(links, id) end
    end
  end
  return true
end

local page = call('SCAN', ARGV[1], 'MATCH', 'aha:{' .. ARGV[2] .. '*', 'COUNT', '500')
for _, key in ipairs(page[2]) do
  if sub(key, -#LINKS) == LINKS then
    search_links(key)
  elseif ARGV[2] == 's' then
    -- A session whose users are not all known may be a wanted user's, so it follows its evicted links.
    if not search_links(key .. LINKS) or call('ZREM', key .. LINKS, STRANGERS) == 1 then call('DEL', key) end
  else
    local clicks = redis.pcall('GET', key)
    if type(clicks) == 'string' then
      for at = #HEADER + 1, #clicks, DATED_CLICK do note(key, sub(clicks, at + EVENT, at + CLICK - 1)) end
    end
  end
end
return { page[1], found }
