-- The catalogue, as `hotels.py` describes it. Both keys lie in one slot.
-- `rows` holds each hotel's version, as 16 digits, and then its text. `order` scores each by its position.
local rows, order, format = KEYS[1], KEYS[2], tonumber(ARGV[2])

local function digits(number)
    return string.format('%016.0f', number)
end

local last = tonumber(redis.call('ZRANGE', order, -1, -1, 'WITHSCORES')[2])
-- Nothing unless both keys are there: Redis may have evicted either.
local head = last and redis.call('HGET', rows, 'head')
local stored_format, birth = string.match(head or '', '^(%d+):(%d+)$')
if birth and tonumber(stored_format) > format then
    return 'newer'
end

local function write()
    local time = redis.call('TIME')
    local position = math.max(last or 0, time[1] * 1e6 + time[2])
    if not birth then
        redis.call('DEL', rows, order)
        redis.call('HSET', rows, 'head', format .. ':' .. digits(position))
    end
    for i = 3, #ARGV, 3 do
        local hotel, version, text = ARGV[i], tonumber(ARGV[i + 1]), ARGV[i + 2]
        local stored, is_new = redis.call('HGET', rows, hotel), version == 0
        if not stored or (is_new and stored:sub(17) ~= text) or version > tonumber(stored:sub(1, 16)) then
            position = math.max(position, version) + 1
            redis.call('HSET', rows, hotel, digits(is_new and position or version) .. text)
            redis.call('ZADD', order, digits(position), hotel)
        end
    end
    return 'written'
end

local function read(most, room, read_birth, after, last_read)
    if read_birth then
        local position = tonumber(birth) == tonumber(read_birth) and redis.call('ZSCORE', order, last_read)
        if not position or tonumber(position) < tonumber(after) then
            return 'lost'
        end
    end
    if not birth then
        return {}
    end
    local found = redis.call('ZRANGEBYSCORE', order, '(' .. (after or 0), '+inf', 'WITHSCORES', 'LIMIT', 0, most)
    local page = {}
    for i = 1, #found, 2 do
        local stored = redis.call('HGET', rows, found[i])
        page[1], page[2], page[3] = birth, found[i + 1], tonumber(found[i + 1]) < last and 1 or 0
        page[i + 3], page[i + 4] = found[i], stored
        room = room - #stored
        if room < 0 then
            break
        end
    end
    return page
end

if ARGV[1] == 'write' then
    return write()
end
return read(ARGV[3], tonumber(ARGV[4]), ARGV[5], ARGV[6], ARGV[7])
