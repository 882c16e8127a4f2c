-- wrk's script: makes the requests, checks every reply, and prints the outcome as a line of JSON.
-- Arguments: the method, the body, a text that each reply must hold, and then the paths to take in turn.
-- In the body, @N@ stands for the request's number. If the body has one, so may a header.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local method, body, paths = args[1], args[2], { unpack(args, 4) }
  local before, after = body:match("^(.*)@N@(.*)$")
  local prepared, number = {}, 0
  for index, path in ipairs(paths) do
    prepared[index] = wrk.format(method, path, nil, body ~= "" and body or nil)
  end
  local numbered = {}
  for name, value in pairs(wrk.headers) do
    if tostring(value):find("@N@", 1, true) then
      numbered[name] = value
    end
  end
  expected, good, bad = args[3], 0, 0
  request = function()
    number = number + 1
    if before then
      for name, value in pairs(numbered) do
        wrk.headers[name] = value:gsub("@N@", number)
      end
      return wrk.format(method, paths[1], nil, before .. number .. after)
    end
    return prepared[number % #prepared + 1]
  end
end

function response(status, _, body)
  if status == 200 and body:find(expected, 1, true) then
    good = good + 1
  else
    bad = bad + 1
    if bad == 1 then
      io.stderr:write("Bad reply: ", status, " ", (body or ""):sub(1, 300), "\n")
    end
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"good":%d,"bad":%d,"seconds":%f,"p50":%f,"p99":%f}',
    threads[1]:get("good"),
    threads[1]:get("bad") + errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6,
    latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3
  ))
end
