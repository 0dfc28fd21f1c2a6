-- The steps that run inside Redis, each of them atomic. `redis_steps.py` puts the constants and `owners.lua` in front.
-- ARGV holds the step's name, the time in Unix milliseconds, then the step's own arguments.
-- Redis's Lua hashes every byte of each string that it makes, so a session is copied as seldom as possible.

local now = tonumber(ARGV[2])
local second, hour = math.floor(now / 1000), math.floor(now / HOUR)
local call, byte, sub, find, concat = redis.call, string.byte, string.sub, string.find, table.concat
local try, floor, min, pack, unpack = redis.pcall, math.floor, math.min, struct.pack, struct.unpack

-- Run a command on a key, which is deleted first if it has the wrong type.
local function force(command, key, ...)
  local reply = try(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if find(reply.err, 'WRONGTYPE', 1, true) then call('DEL', key) end
  return call(command, key, ...) -- any other error comes again, and Redis 6 names it only if `call` raises it
end

-- A key's value: an empty one if it is damaged, and nil if its format is newer.
local function checked_value(key, size, limit)
  local value = force('GET', key)
  if not value then return FORMAT_1 end
  local header = sub(value, 1, HEADER)
  local last_action = header == FORMAT_1 and LAST_OF_FORMAT_1 or header == FORMAT_2 and LAST_OF_FORMAT_2
  if not last_action then
    if byte(value, 1) == byte(FORMAT_2, 1) and (byte(value, 2) or 0) > byte(FORMAT_2, 2) then return nil end
    return FORMAT_1
  end
  if (#value - HEADER) % size ~= 0 or #value - HEADER > size * limit then return FORMAT_1 end
  for at = HEADER + ACTION_AT + 1, #value, size do
    local action = byte(value, at)
    if action < 1 or action > last_action then return FORMAT_1 end
  end
  return value
end

local function load_history(key)
  local value = checked_value(key, DATED_CLICK, MAX_CLICKS)
  return value and sub(value, HEADER + 1)
end

local function needs_format_2(events)
  for at = ACTION_AT + 1, #events, EVENT do
    if byte(events, at) > LAST_OF_FORMAT_1 then return true end
  end
end

-- Remove so many bytes from the start of a string that is held in pieces, and return them.
local function take_first(pieces, bytes)
  local taken = {}
  for i, piece in ipairs(pieces) do
    if bytes <= 0 then break end
    taken[i], pieces[i], bytes = sub(piece, 1, bytes), sub(piece, bytes + 1), bytes - #piece
  end
  return concat(taken)
end

local function order(packed, at)
  return unpack('<i8i4', packed, at) -- timestamp, step
end

-- Where the record with this identity starts. Clicks must also agree in their session.
local function locate(stored, size, identity, session)
  local at = find(stored, identity, 1, true)
  while at do
    local start = at - IDENTITY_AT
    if (start - 1) % size == 0 and (not session or sub(stored, start + EVENT, start + CLICK - 1) == session) then
      return start
    end
    at = find(stored, identity, at + 1, true)
  end
end

-- Whether one record belongs before another. Of two that tie, neither does.
local function before(a, a_at, b, b_at)
  local a_timestamp, a_step = order(a, a_at)
  local b_timestamp, b_step = order(b, b_at)
  return a_timestamp < b_timestamp or a_timestamp == b_timestamp and a_step < b_step
end

-- Records by (timestamp, step, arrival), which is nearly always how they come.
local function sorted(records)
  local in_order = true
  for i = 2, #records do in_order = in_order and not before(records[i], 1, records[i - 1], 1) end
  if in_order then return records end
  local arrival, result = {}, {}
  for i, record in ipairs(records) do arrival[record], result[i] = i, record end
  table.sort(result, function(a, b) return before(a, 1, b, 1) or not before(b, 1, a, 1) and arrival[a] < arrival[b] end)
  return result
end

local function slice(stored, size, first, stop)
  return (stop - first) * size == #stored and stored or sub(stored, first * size + 1, stop * size)
end

-- Put new records among the stored ones by (timestamp, step, arrival). Returns the pieces of the result.
local function merge(stored, fresh, size)
  local pieces, copied, count = {}, 0, #stored / size
  fresh = sorted(fresh)
  for i = 1, #fresh do
    local low, high = copied, count
    local probe = high - 1 -- nearly every event belongs at the end
    while low < high do
      if before(fresh[i], 1, stored, probe * size + 1) then high = probe else low = probe + 1 end
      probe = floor((low + high) / 2)
    end
    if low > copied then pieces[#pieces + 1] = slice(stored, size, copied, low) end
    pieces[#pieces + 1], copied = fresh[i], low
  end
  if copied < count then pieces[#pieces + 1] = slice(stored, size, copied, count) end
  return pieces
end

-- Redis's own clock in Unix milliseconds, or nil if its ACL denies that.
local function redis_now()
  local time = try('TIME')
  if not time.err then return time[1] * 1000 + floor(time[2] / 1000) end
end

-- Move records that were stamped ahead to before the arriving events, as `sqlite_tables.py` explains.
-- Redis's clock must agree that they lie ahead, because `now` is behind if this write was held up.
local function pull_back(stored, size, arriving)
  local latest = stored ~= '' and order(stored, #stored - size + 1) or 0
  if latest <= now + CLOCK_SLACK or latest <= (redis_now() or latest) + CLOCK_SLACK then return stored end
  local limit, moved, stop = now, '', #stored
  for at = 1, #arriving, EVENT do limit = min(limit, (order(arriving, at))) end
  limit = math.max(limit, now - CLOCK_SLACK)
  while stop > 0 and order(stored, stop - size + 1) >= limit do
    limit = limit - 1
    moved, stop = pack('<i8', limit) .. sub(stored, stop - size + 9, stop) .. moved, stop - size
  end
  return sub(stored, 1, stop) .. moved
end

-- Links are dated by the hour, so that most writes find theirs in place and change nothing.
local hour_text, stale_text = tostring(hour), tostring(hour - RENEWAL_HOURS)
local function link(key, id)
  if force('ZADD', key, 'CH', hour_text, id) == 0 then return false end
  call('PEXPIRE', key, LINK_LIFETIME)
  return true
end

-- Drop a page of the links older than so many hours, and say whether there were any.
local function prune(key, hours)
  local old = min(call('ZCOUNT', key, '-inf', hour - hours - 1), tonumber(PAGE))
  return old > 0 and call('ZREMRANGEBYRANK', key, 0, old - 1)
end

-- A history without its expired clicks, nor those of the session `erased`.
local function surviving(stored, erased)
  for at = #stored - DATED_CLICK + 1, 1, -DATED_CLICK do
    local expired = unpack('<I4', stored, at + CLICK) <= second
    if expired or erased and sub(stored, at + EVENT, at + CLICK - 1) == erased then
      stored = sub(stored, 1, at - 1) .. sub(stored, at + DATED_CLICK)
    end
  end
  return stored
end

-- A history's key expires with its last click.
local function save_history(key, stored)
  local expires = 0
  for at = 1, #stored, DATED_CLICK do
    expires = math.max(expires, (unpack('<I4', stored, at + CLICK)))
  end
  if expires > second then call('SET', key, FORMAT_1 .. stored, 'EX', expires - second) else call('DEL', key) end
end

-- 0.1.0 takes a value of more than MAX_EVENTS records for damage. So the oldest events of a full session
-- make room for its owners, and lie among its links, as one member with an infinite score.
local function overflow(links)
  return force('ZRANGEBYSCORE', links, 'inf', 'inf')[1]
end

local function drop_overflow(links)
  local events = overflow(links)
  return events and call('ZREM', links, events)
end

-- A session's `events`, its `owners`, and whether they are `all_named`; or nil for a newer format.
-- `format_1` says that its events need no look for later actions.
local function load_session(key, links)
  local value = checked_value(key, EVENT, MAX_EVENTS)
  if not value then return nil end
  local owners, all_named = owners_of(value)
  local events = sub(value, HEADER + #owners * EVENT + 1)
  local earlier = #value == HEADER + FULL and overflow(links)
  if earlier and #earlier % EVENT == 0 and #owners > 0 then events = sub(earlier, -#owners * EVENT) .. events end
  local format_1 = sub(value, 1, HEADER) == FORMAT_1 and not (earlier and needs_format_2(earlier))
  return { events = events, owners = owners, all_named = all_named, is_new = value == FORMAT_1, format_1 = format_1 }
end

local function add_owner(owners, user)
  if #user ~= 8 or user == NOBODY or #owners >= MAX_OWNERS then return end
  for i = 1, #owners do
    if owners[i] == user then return end
  end
  owners[owners[1] == NOBODY and 1 or #owners + 1] = user
end

-- Adds the fresh events and the user, and with `extend` starts the lifetime anew.
-- `evicting` says that links may be missing. The users of what 0.1.0 wrote are then beyond knowing, and
-- erasure cannot be vouched for until that session is gone, so its lifetime is not extended.
local function save_session(key, links, session, fresh, user, extend, evicting)
  local owners = session.owners
  if not session.all_named then
    for _, linked in ipairs(force('ZRANGEBYSCORE', links, '-inf', '(inf', 'LIMIT', '0', MAX_OWNERS)) do
      add_owner(owners, linked)
    end
  end
  add_owner(owners, user)
  owners[1] = owners[1] or NOBODY
  local all_named = session.all_named or session.is_new or not evicting
  local pieces, total = merge(session.events, fresh, EVENT), #session.events / EVENT + #fresh
  local kept, count = min(total, MAX_EVENTS), min(#owners + total, MAX_EVENTS)
  local excess = #owners + total - count
  local pushed_out = excess > 0 and take_first(pieces, excess * EVENT)
  local later = needs_format_2(concat(fresh)) or not session.format_1
  local head = later and needs_format_2(concat(pieces)) and FORMAT_2 or FORMAT_1
  for i = 1, #owners do
    head = head .. OWNER_HEAD .. owners[i] .. pack('<fi2B', 0, i == 1 and all_named and count or 0, OWNER_ACTION)
  end
  local value = head .. (pieces[1] or '') .. concat(pieces, '', 2)
  if extend and all_named then
    call('SET', key, value, 'PX', SESSION_LIFETIME)
  else
    call('SET', key, value, 'KEEPTTL')
  end
  if session.is_new then drop_overflow(links) end -- of an earlier visit
  if count < MAX_EVENTS then return end
  if not drop_overflow(links) and owners[1] ~= NOBODY then -- so that a search finds it without the value
    for _, owner in ipairs(owners) do call('ZADD', links, 'NX', hour_text, owner) end
  end
  if #owners + kept > count then call('ZADD', links, 'inf', sub(pushed_out, (total - kept) * EVENT + 1)) end
  call('PEXPIRE', links, LINK_LIFETIME)
end

-- Returns the session's own copy of each clickout among the events, whether its links are due for renewal,
-- and whether the user's keys need a look even without clickouts; or nil for a newer format.
local function write_session(key, links, user, events, evicting)
  local session = load_session(key, links)
  if events == '' then -- only a link, which leaves the session its lifetime
    local linked = link(links, user)
    if session and not session.is_new then save_session(key, links, session, {}, user, false, evicting) end
    return '', false, linked
  end
  if not session then return nil end
  local linked = user ~= NOBODY and link(links, user)
  local due = force('ZCOUNT', links, '-inf', stale_text) > 0
  if due and call('ZCARD', links) > MAX_RENEWED_LINKS then
    due = false
    if prune(links, USER_SECONDS / 3600) then -- those users' events would be out of reach
      session = { events = '', owners = {}, is_new = true }
    end
  end
  local stored = pull_back(session.events, EVENT, events)
  local moved, fresh, clickouts, seen = stored ~= session.events, {}, {}, {}
  for at = 1, #events, EVENT do
    local identity = sub(events, at + IDENTITY_AT, at + IDENTITY_AT + 7)
    if not seen[identity] then
      seen[identity] = true
      local start = locate(stored, EVENT, identity)
      local record = start and sub(stored, start, start + EVENT - 1) or sub(events, at, at + EVENT - 1)
      if not start then fresh[#fresh + 1] = record end
      if byte(record, ACTION_AT + 1) == CLICKOUT then clickouts[#clickouts + 1] = record end
    end
  end
  session.events = stored
  save_session(key, links, session, fresh, user, true, evicting)
  return concat(clickouts), due, linked or moved
end

-- Links the session to the user, and adds its clickouts. Returns false if a newer format kept them out.
local function write_user(key, links, session, clickouts, look)
  if link(links, session) then
    prune(links, LINK_HOURS)
  elseif clickouts == '' and not look then
    return true
  end
  local stored = load_history(key)
  if not stored then return clickouts == '' end
  local kept, fresh = pull_back(surviving(stored), DATED_CLICK, clickouts), {}
  for at = 1, #clickouts, EVENT do
    if not locate(kept, DATED_CLICK, sub(clickouts, at + IDENTITY_AT, at + IDENTITY_AT + 7), session) then
      fresh[#fresh + 1] = sub(clickouts, at, at + EVENT - 1) .. session .. pack('<I4', second + USER_SECONDS)
    end
  end
  if #fresh > 0 or kept ~= stored then
    save_history(key, sub(concat(merge(kept, fresh, DATED_CLICK)), -DATED_CLICK * MAX_CLICKS))
  end
  return true
end

local step = ARGV[1]

if step == 'append' then -- whole writes, where one server holds every key
  local stored, due, evicting = 1, {}, ARGV[3] == '1'
  for i = 0, #KEYS / 4 - 1 do
    local session, user, events = ARGV[3 * i + 4], ARGV[3 * i + 5], ARGV[3 * i + 6]
    local clickouts, stale, look = write_session(KEYS[4 * i + 1], KEYS[4 * i + 2], user, events, evicting)
    local history, links = KEYS[4 * i + 3], KEYS[4 * i + 4]
    if not clickouts or user ~= NOBODY and not write_user(history, links, session, clickouts, look) then stored = 0 end
    if stale then due[#due + 1] = session end
  end
  return #due > 0 and { stored, due } or stored

elseif step == 'session' then
  local clickouts, stale, look = write_session(KEYS[1], KEYS[2], ARGV[3], ARGV[4], ARGV[5] == '1')
  return clickouts and { clickouts, stale and 1 or 0, look and 1 or 0 } or 0

elseif step == 'user' then
  return write_user(KEYS[1], KEYS[2], ARGV[3], ARGV[4], ARGV[5] == '1') and 1 or 0

elseif step == 'link' then
  return link(KEYS[2], ARGV[3]) and 1 or 0

elseif step == 'linked' then -- a page of the ids linked no later than an hour
  local ids = {}
  for _, id in ipairs(force('ZRANGEBYSCORE', KEYS[2], '-inf', ARGV[3], 'LIMIT', '0', PAGE)) do
    if #id == 8 then ids[#ids + 1] = id else call('ZREM', KEYS[2], id) ids[#ids + 1] = NOBODY end
  end
  return ids

elseif step == 'sessions' then -- all that a user's links or clicks name
  local ids, clicks = {}, load_history(KEYS[1]) or ''
  for _, id in ipairs(force('ZRANGE', KEYS[2], '0', '-1')) do
    if #id == 8 then ids[#ids + 1] = id end
  end
  for at = 1, #clicks, DATED_CLICK do ids[#ids + 1] = sub(clicks, at + EVENT, at + CLICK - 1) end
  return ids

elseif step == 'drop' then -- a session's events
  call('DEL', KEYS[1])
  return drop_overflow(KEYS[2])

elseif step == 'forget' then -- a history that cannot be read may hold the session's clicks, so all of it goes
  local kept = surviving(load_history(KEYS[1]) or '', ARGV[3])
  call('DEL', KEYS[1]) -- a script that starts by deleting may go on when memory is full
  save_history(KEYS[1], kept)
  return 1

elseif step == 'note erasure' then
  call('DEL', KEYS[1]) -- as above
  return call('SET', KEYS[1], string.format('%d', redis_now() or now), 'PX', ERASURE_MEMORY)

elseif step == 'erased ago' then
  local noted = tonumber(force('GET', KEYS[1]))
  return noted and (redis_now() or now) - noted

elseif step == 'time' then
  return redis_now()
end
