-- Calls, sieving, sorting, text and short-lived trees.
local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end

local function sieve(limit)
  local composite, count = {}, 0
  for i = 1, limit do composite[i] = false end
  for i = 2, limit do
    if not composite[i] then
      count = count + 1
      for j = i * i, limit, i do composite[j] = true end
    end
  end
  return count
end

local function tree(depth)
  if depth == 0 then return {} end
  return {left = tree(depth - 1), right = tree(depth - 1)}
end

local function size(node)
  return node.left and 1 + size(node.left) + size(node.right) or 1
end

local function words(count)
  local state, parts, seen = 1, {}, {}
  for i = 1, count do
    state = (state * 1103515245 + 12345) % 2147483648
    parts[i] = string.char(97 + state // 7 % 26) .. state % 997
  end
  for word in table.concat(parts, " "):gmatch("%w+") do seen[word] = (seen[word] or 0) + 1 end
  table.sort(parts)
  return parts[count // 2], seen[parts[1]]
end

local Point = {}
Point.__index = Point
function Point:step(dt)
  self.speed = self.speed - self.place * dt
  self.place = self.place + self.speed * dt
  return math.abs(self.place)
end

local function swing(steps)
  local point, total = setmetatable({place = 1.0, speed = 0.0}, Point), 0
  for _ = 1, steps do total = total + point:step(0.01) / 2 end
  return total
end

local nodes = 0
for _ = 1, 12 do nodes = nodes + size(tree(14)) end
print(fib(30), sieve(1500000), nodes, swing(1200000), words(80000))
