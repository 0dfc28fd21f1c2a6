-- Redis may evict a session's links and keep its events. So its value begins with a record for each of its
-- users, or one for NOBODY. The first record also counts them all, and any event that 0.1.0 adds, naming no user,
-- makes that count wrong. Both scripts begin with this file.

-- The users that a session's records name, and whether only we have written since they were named.
local function owners_of(stored)
  local users, at = {}, 1
  while string.sub(stored, at, at + #OWNER_HEAD - 1) == OWNER_HEAD do
    users[#users + 1] = string.sub(stored, at + #OWNER_HEAD, at + #OWNER_HEAD + 7)
    at = at + EVENT
  end
  return users, #users > 0 and struct.unpack('<i2', stored, POSITION_AT + 1) * EVENT == #stored
end

