-- Redis may evict a session's links and keep its events. So its value begins with a record for each of its
-- users, or one for NOBODY. The first record also counts them all, and any event that 0.1.0 adds, naming no user,
-- makes that count wrong. Both scripts begin with this file.

-- The users that a session's value names, and whether only we have written since they were named.
local function owners_of(value)
  local users, at = {}, HEADER + 1
  while string.sub(value, at, at + #OWNER_HEAD - 1) == OWNER_HEAD do
    users[#users + 1] = string.sub(value, at + #OWNER_HEAD, at + #OWNER_HEAD + 7)
    at = at + EVENT
  end
  return users, #users > 0 and HEADER + struct.unpack('<i2', value, HEADER + POSITION_AT + 1) * EVENT == #value
end

