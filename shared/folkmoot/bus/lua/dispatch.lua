-- One operation's error leaves the others of its batch alone.

local results = {}
for i = 4, #ARGV do
  local ok, result = pcall(function()
    local op = cjson.decode(ARGV[i])
    return ops[op.op](op)
  end)
  results[i - 3] = ok and result or {'error', type(result) == 'table' and result.err or result}
end
return results
