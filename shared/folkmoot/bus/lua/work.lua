-- A worker's side: the journal, the check before each paid call, and the reply.

local function charge(key, paid)
  redis.call('HINCRBY', key, 'calls', paid.calls)
  redis.call('HINCRBY', key, 'input_tokens', paid.input)
  redis.call('HINCRBY', key, 'output_tokens', paid.output)
  redis.call('HINCRBY', key, 'tokens', whole(paid.input + paid.output))
  if paid.cost > 0 then redis.call('HINCRBYFLOAT', key, 'cost', paid.cost) end
  redis.call('HSET', key, 'model:' .. paid.model, '')
end

-- Returns false if another delivery of the request journalled this step first.
local function record(op)
  local entry = op.record
  if not entry then return true end
  local meta = redis.call('HMGET', K.meta .. op.root, 'status', 'pool')
  if not meta[1] then return true end
  if entry.field and redis.call('HSETNX', K.journal .. op.run, entry.field, entry.value) == 0 then
    return false
  end
  if entry.paid then
    charge(K.meta .. op.run, entry.paid)
    if op.root ~= op.run then charge(K.meta .. op.root, entry.paid) end
    if meta[2] then charge(K.pool .. meta[2], entry.paid) end
  end
  return true
end

local function spent(key, whose)
  local v = redis.call('HMGET', key, 'max_tokens', 'tokens', 'max_calls', 'calls', 'max_cost',
    'cost', 'pool')
  for i, unit in ipairs({'tokens', 'calls', 'cost'}) do
    local limit, used = v[2 * i - 1], v[2 * i] or '0'
    if limit and tonumber(used) >= tonumber(limit) then
      return whose .. ' budget is spent: ' .. unit .. ' ' .. used .. ' of ' .. limit
        .. '. Raise it with --max-' .. unit .. '.'
    end
  end
  return v[7] and spent(K.pool .. v[7], "The study's")
end

function ops.record(op)
  return {record(op) and 'done' or 'again'}
end

function ops.admit(op)
  if not record(op) then return {'again'} end
  local root = read_meta(op.root)
  local status = op.run == op.root or redis.call('HGET', K.meta .. op.run, 'status')
  if abandoned(root) or not status or status == 'ended' then
    ack_all({op.input})
    return {'stop'}
  end
  local known = op.field and redis.call('HGET', K.journal .. op.run, op.field)
  if known then return {'known', known} end
  if holder(op.input) ~= op.consumer then return {'stop'} end
  local over = root.status == 'running' and spent(K.meta .. op.root, "The run's")
  if over then pause(op.root, 'budget', over) end
  if over or root.status == 'paused' then
    hold_all(op.root, {op.input})
    return {'stop'}
  end
  return {'go'}
end

function ops.reply(op)
  require_stream(op.send[1])
  if not record(op) then return {'again'} end
  if redis.call('XACK', op.input[1], K.group, op.input[2]) == 1 then send_all({op.send}) end
  return {'done'}
end

function ops.give_up(op)
  record(op)
  if abandoned(read_meta(op.root)) then
    ack_all({op.input})
  elseif holder(op.input) then
    pause(op.root, 'model_error', op.detail)
    hold_all(op.root, {op.input})
  end
  return {'done'}
end
