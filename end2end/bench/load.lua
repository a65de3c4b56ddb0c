-- For wrk: posts the bodies in turn, counts the answers that lack the expected text, and reports as JSON.
-- luacheck: globals wrk setup init request response done wrong
local threads, bodies, expected, id = {}, {}, nil, 0
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  expected = args[1]
  bodies = { select(2, unpack(args)) }
  -- A session of the peer outlives one run, and must never see an id twice.
  id = os.time() % 100000 * 10000000
end

function request()
  id = id + 1
  local body = bodies[id % #bodies + 1]:gsub("@ID@", string.format("%.0f", id))
  return wrk.format("POST", nil, nil, body)
end

function response(status, _, body)
  if status ~= 200 or not body:find(expected, 1, true) then
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '{"requests": %d, "perSecond": %f, "p50": %f, "p99": %f, "wrong": %d}\n',
    summary.requests, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout))
end
