-- A worker's side: the journal, the check before each paid call, and the reply.

-- Writes the sums, where HINCRBY would log the steps. After a full disk, a write may be in the
-- append-only file twice. HINCRBYFLOAT logs its sum too, but is slower.
local function add_counts(key, counts)
  local names, fields = {}, {}
  for name in pairs(counts) do names[#names + 1] = name end
  for i, before in ipairs(redis.call('HMGET', key, unpack(names))) do
    fields[2 * i - 1], fields[2 * i] = names[i], whole((before or 0) + counts[names[i]])
  end
  redis.call('HSET', key, unpack(fields))
end

local function charge(key, paid)
  local counts = paid.saved and {calls_saved = 1} or {calls = paid.calls,
    input_tokens = paid.input, output_tokens = paid.output, tokens = paid.input + paid.output}
  for _, name in ipairs(paid.adjustments) do counts['adjusted:' .. name] = 1 end
  add_counts(key, counts)
  if paid.cost > 0 then redis.call('HINCRBYFLOAT', key, 'cost', paid.cost) end
  redis.call('HSET', key, 'model:' .. paid.model, '')
end

-- Returns the status of the request's run, or nil if it was removed. Its name may be in use again.
local function status_of(op)
  local v = redis.call('HMGET', K.meta .. op.run, 'status', 'born')
  return (not op.instance or op.instance == v[2]) and v[1]
end

-- A flight marks a request whose call is under way, with the input that it came in. It counts
-- for as long as that input is leased, so a crash leaves nothing to clean up.
local function pool_flights(pool)
  return K.flights .. ':' .. pool
end

local function flight_of(op)
  return op.run .. ' ' .. op.key, op.input[2] .. ' ' .. op.input[1]
end

local function in_flight(mark, lease)
  local id, stream = mark:match('(%S+) (.*)')
  return leased({stream, id}, lease)
end

local function end_flight(op, pool)
  local flight, mark = flight_of(op)
  if redis.call('HGET', K.flights .. op.root, flight) == mark then
    redis.call('HDEL', K.flights .. op.root, flight)
  end
  if pool and redis.call('HGET', pool_flights(pool), flight) == mark then
    redis.call('HDEL', pool_flights(pool), flight)
  end
end

-- Identical requests share a reply through a hash: their study's while it runs, or else their
-- root's. The one that is getting it leaves a claim there, which counts as a flight does.
local function share_table(root, pool)
  if pool and redis.call('EXISTS', K.pool .. pool) == 1 then return K.pool .. pool end
  return K.shared .. root
end

-- The root keeps each reply that it uses, so that a study which is taken up again still has them.
local function shared_reply(op, pool)
  local field = 'reply:' .. op.share
  local reply = redis.call('HGET', K.shared .. op.root, field)
  if reply or not pool then return reply end
  reply = redis.call('HGET', K.pool .. pool, field)
  if reply then redis.call('HSET', K.shared .. op.root, field, reply) end
  return reply
end

local function pass_on(op, pool, name, reply)
  local key, _, mark = share_table(op.root, pool), flight_of(op)
  if redis.call('HGET', key, 'claim:' .. name) == mark then
    redis.call('HDEL', key, 'claim:' .. name)
  end
  if reply then
    redis.call('HSETNX', key, 'reply:' .. name, reply)
    redis.call('HSETNX', K.shared .. op.root, 'reply:' .. name, reply)
  end
end

local CLOCK_SKEW = 60000

-- Whether a failover or a restart has lost the request. The run may ask again under the same key,
-- after other turns, and must not then find a reply to this prompt in its journal.
local function was_lost(op)
  local sent_at = tonumber(op.input[2]:match('%d+'))
  if NOW - SINCE_OUTAGE < sent_at - CLOCK_SKEW then return false end
  local flight, mark = flight_of(op)
  return not holder(op.input) and redis.call('HGET', K.flights .. op.root, flight) ~= mark
end

-- Ends the flight. Returns false if another delivery of the request journalled this step first, or
-- if the request was lost.
local function record(op)
  if op.record and op.record.field and was_lost(op) then return false end
  local pool = redis.call('HGET', K.meta .. op.root, 'pool')
  end_flight(op, pool)
  local entry = op.record
  if not entry then return true end
  if entry.field then
    local journal = K.journal .. op.run
    -- A packed journal hides its steps. If the input is acknowledged, another worker dealt with it.
    if redis.call('HEXISTS', journal, 'packed') == 1 and not holder(op.input) then return false end
    if redis.call('HSETNX', journal, entry.field, entry.value) == 0 then return false end
  end
  if entry.share then pass_on(op, pool, entry.share[1], entry.share[2]) end
  if entry.paid then
    charge(K.meta .. op.run, entry.paid)
    if op.root ~= op.run then charge(K.meta .. op.root, entry.paid) end
    if pool and redis.call('EXISTS', K.pool .. pool) == 1 then charge(K.pool .. pool, entry.paid) end
  end
  return true
end

local UNITS = {'tokens', 'calls', 'cost'}

-- Returns why a budget is spent, if it is; else how many calls it has left, if it counts them.
local function spent(key, whose)
  local v = redis.call('HMGET', key, 'max_tokens', 'tokens', 'max_calls', 'calls', 'max_cost',
    'cost')
  for i, unit in ipairs(UNITS) do
    local limit, used = v[2 * i - 1], v[2 * i] or '0'
    if limit and tonumber(used) >= tonumber(limit) then
      return whose .. ' budget is spent: ' .. unit .. ' ' .. used .. ' of ' .. limit
        .. '. Raise it with --max-' .. unit .. '.'
    end
  end
  return nil, v[3] and v[3] - (v[4] or 0)
end

-- Whether other requests' calls in flight may use up all that are left.
local function crowded(flights, flight, left, lease)
  if not left then return false end
  if redis.call('HLEN', flights) - redis.call('HEXISTS', flights, flight) < left then
    return false
  end
  local other = redis.call('HRANDFIELD', flights, 1, 'WITHVALUES')
  if not in_flight(other[2], lease) then redis.call('HDEL', flights, other[1]) end
  return true
end

local function drop(op)
  ack_all({op.input})
  return {'stop'}
end

function ops.record(op)
  if not status_of(op) then return drop(op) end
  return {record(op) and 'done' or 'again'}
end

function ops.admit(op)
  local status = status_of(op)
  if not status then return drop(op) end
  if op.record and not record(op) then return {'again'} end
  local root = read_meta(op.root)
  if abandoned(root) or status == 'ended' then return drop(op) end
  local known = op.field and redis.call('HGET', K.journal .. op.run, op.field)
  if known then return {'known', known} end
  if holder(op.input) ~= op.consumer then return {'stop'} end

  local pool = redis.call('HGET', K.meta .. op.root, 'pool')
  local reply = op.share and root.status ~= 'paused' and shared_reply(op, pool)
  if reply then return {'shared', reply} end

  local over, left = spent(K.meta .. op.root, "The run's")
  local pool_left
  if pool and not over then over, pool_left = spent(K.pool .. pool, "The study's") end
  if over then pause(op.root, 'budget', over) end
  if over or root.status == 'paused' then
    end_flight(op, pool)
    hold_all(op.root, {op.input})
    return {'stop'}
  end

  local flights, flight, mark = K.flights .. op.root, flight_of(op)
  local twin = redis.call('HGET', flights, flight)
  local claims = op.share and share_table(op.root, pool)
  local claim = claims and redis.call('HGET', claims, 'claim:' .. op.share)
  if twin and twin ~= mark and in_flight(twin, op.lease)
    or claim and claim ~= mark and in_flight(claim, op.lease)
    or crowded(flights, flight, left, op.lease)
    or pool and crowded(pool_flights(pool), flight, pool_left, op.lease) then
    end_flight(op, pool)
    return {'wait'}
  end
  -- A side effect's start is recorded before it may begin. `op.start` is a field and a random mark.
  if op.start then
    local journal = K.journal .. op.run
    redis.call('HSETNX', journal, op.start[1], op.start[2])
    if redis.call('HGET', journal, op.start[1]) ~= op.start[2] then return {'started'} end
  end
  redis.call('HSET', flights, flight, mark)
  if claims then redis.call('HSET', claims, 'claim:' .. op.share, mark) end
  if pool_left then
    redis.call('HSET', pool_flights(pool), flight, mark)
    redis.call('EXPIRE', pool_flights(pool), 86400)
  end
  return {'go'}
end

function ops.reply(op)
  require_stream(op.send[1])
  if op.run then
    if not status_of(op) then return drop(op) end
    if not record(op) then return {'again'} end
  end
  if redis.call('XACK', op.input[1], K.group, op.input[2]) == 1 then send_all({op.send}) end
  return {'done'}
end

-- Pauses the run for want of something that it needs, and keeps the input for the resume.
function ops.pause_and_hold(op)
  local status = status_of(op)
  if status then record(op) end
  if not status or status == 'ended' or abandoned(read_meta(op.root)) then return drop(op) end
  if holder(op.input) == op.consumer then
    local paused = pause(op.root, op.reason or 'model_error', op.detail)
    hold_all(op.root, {op.input})
    if paused then return {'paused'} end
  end
  return {'done'}
end
