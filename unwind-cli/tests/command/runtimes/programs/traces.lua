-- Traces that loop, spill, branch into side traces, call C and run in a coroutine.
local function loop(x)
  for i = 1, 300 do x = (x * 17 + i) % 65521 end
  return x
end

local function spill(x)
  local a, b, c, d, e, f, g, h, j, k, l, m = x, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
  for i = 1, 100 do
    a, b, c, d, e, f = b + math.sin(a), c + i, d - a, e * 0.5, f + 1, g - 1
    g, h, j, k, l, m = h * 0.5, j + b, k - c, l + d, m - e, i % 3 == 0 and f or math.exp(-i)
  end
  return a + b + c + d + e + f + g + h + j + k + l + m
end

local function words()
  local all = {}
  for i = 1, 40 do all[i] = string.format("%d:%s", i, i / 7):upper() end
  table.sort(all, function(one, other) return loop(#one) < loop(#other) end)
  return #table.concat(all)
end

local resume = coroutine.wrap(function()
  while true do coroutine.yield(loop(3)) end
end)

local sum = 0
while os.clock() < 1 do
  for i = 1, 50 do sum = (sum + loop(i) + spill(i) + resume()) % 1000 end
  sum = sum + words()
end
