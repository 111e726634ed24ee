-- Posts the file in $REVIEW, and counts the answers that are not a 200 with $EXPECTED in them.
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open(os.getenv("REVIEW")):read("*a")

local expected = os.getenv("EXPECTED")
local only_thread
wrong = 0

function setup(thread)
  only_thread = thread
end

function response(status, headers, body)
  if status ~= 200 or not body:find(expected, 1, true) then wrong = wrong + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = only_thread:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format('{"reviews": %d, "failed": %d, "us": %d, "p50": %d, "p99": %d}',
    summary.requests, failed, summary.duration, latency:percentile(50), latency:percentile(99)))
end
