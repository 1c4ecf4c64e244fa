-- Queens, matrices, edit distances, a priority queue and word ladders.
local function queens(n, row, columns, rising, falling)
  if row > n then return 1 end
  local count = 0
  for column = 1, n do
    local up, down = row + column, row - column + n
    if not (columns[column] or rising[up] or falling[down]) then
      columns[column], rising[up], falling[down] = true, true, true
      count = count + queens(n, row + 1, columns, rising, falling)
      columns[column], rising[up], falling[down] = false, false, false
    end
  end
  return count
end

local function square(n)
  local matrix, trace = {}, 0
  for i = 1, n do
    matrix[i] = {}
    for j = 1, n do matrix[i][j] = (i - j) / (i + j) end
  end
  for i = 1, n do
    local row = matrix[i]
    for j = 1, n do
      local sum = 0
      for k = 1, n do sum = sum + row[k] * matrix[k][j] end
      trace = trace + sum * sum
    end
  end
  return trace
end

local function distance(a, b)
  local previous = {}
  for j = 0, #b do previous[j] = j end
  for i = 1, #a do
    local current = {[0] = i}
    for j = 1, #b do
      local cost = a:byte(i) == b:byte(j) and 0 or 1
      current[j] = math.min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + cost)
    end
    previous = current
  end
  return previous[#b]
end

local function merge(a, b)
  if not a or not b then return a or b end
  if b.time < a.time then a, b = b, a end
  return {time = a.time, left = merge(a.right, b), right = a.left}
end

local function events(count)
  local queue, state = nil, 7
  for i = 1, count do
    state = state * 48271 % 2147483647
    queue = merge(queue, {time = i + state % 5000})
    if i > 2000 then queue = merge(queue.left, queue.right) end
  end
  return queue.time
end

local function ladders(count)
  local buckets, largest = {}, 0
  for i = 1, count do
    local key = ("%x"):format(i * 2654435761 % 65536):gsub("[aeb]", "_")
    buckets[key] = (buckets[key] or 0) + 1
    largest = math.max(largest, buckets[key])
  end
  return largest
end

print(queens(10, 1, {}, {}, {}), square(220), events(60000), ladders(250000))
print(distance(("kitten on a mat "):rep(60), ("sitting in the sun "):rep(50)))
