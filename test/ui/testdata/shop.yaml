# Breakers in every state, with the status that an operator would have written.
# A time such as NOW-90s is counted from the start of the test.
- metadata: {namespace: shop, name: payments, labels: {team: till}}
  status:
    color: Red
    since: NOW-4m12s
    admittedPercent: 0
    clients: 41
    trips: 3
    traffic: {callsPerSecond: 1200, failurePercent: 100, time: NOW-5s}
    lastTrip: {time: NOW-4m12s, rule: Dead, successes: 0, failures: 214, consecutiveFailures: 214, lastError: HTTP 503}
    recoveryScheduledAfter: NOW-4m
    workloadsTotal: 3
    workloads:
      - {namespace: shop, name: checkout, clients: 24, rejecting: 24}
      - {namespace: billing, name: invoices, clients: 12, rejecting: 12}
      - {namespace: shop, name: refunds, clients: 5, rejecting: 5}
    incidents:
      - {start: NOW-4m12s, cause: Dead, message: "214 calls in a row failed: HTTP 503", failed: 611, rejected: 301800}
      - {start: NOW-5h, end: NOW-4h49m, cause: Overloaded, message: Latency rose from 40ms to 900ms, failed: 1840, rejected: 96400,
         actions: [{time: NOW-4h55m, kind: LockedGreen, reason: more capacity is coming}, {time: NOW-4h52m, kind: Unlocked}]}
      - {start: NOW-26h, end: NOW-26h, cause: Reset, failed: 0, rejected: 0}
    conditions:
      - {type: Tripped, status: "True", reason: Dead, message: "", lastTransitionTime: NOW-4m12s}
      - {type: ClockSkewed, status: "False", reason: ClocksInSync, message: All clocks are within 5s of Redis's, lastTransitionTime: NOW-72h}

- metadata: {namespace: shop, name: mail}
  spec: {emergencyLock: {color: Red, reason: provider maintenance, until: NOW+45m}}
  status:
    color: Red
    since: NOW-15m
    admittedPercent: 0
    clients: 6
    traffic: {callsPerSecond: 35, failurePercent: 0, time: NOW-5s}
    lock: {color: Red, reason: provider maintenance, until: NOW+45m}

- metadata: {namespace: travel, name: quotes}
  status:
    color: Yellow
    since: NOW-40s
    admittedPercent: 35
    clients: 18
    traffic: {callsPerSecond: 4800, failurePercent: 6, time: NOW-5s}
    conditions:
      - {type: Shedding, status: "True", reason: Overloaded, message: Latency rose from 40ms to 900ms, lastTransitionTime: NOW-40s}

- metadata: {namespace: travel, name: geocoder}
  status:
    color: Unknown
    conditions:
      - {type: Tripped, status: Unknown, reason: RedisUnavailable, message: Redis did not answer within 2s, lastTransitionTime: NOW-20s}

- metadata: {namespace: shop, name: webhooks}
  status:
    color: Green
    since: NOW-72h
    admittedPercent: 100
    clients: 30
    traffic: {callsPerSecond: 920, failurePercent: 2, time: NOW-5s}
    workloadsTotal: 23
    workloads:
      - {namespace: shop, name: dispatcher, clients: 8, rejecting: 2}
      - {namespace: shop, name: retrier, clients: 1, rejecting: 0}
    failingKeysTotal: 212
    failingKeys:
      - {key: hooks.example.com, color: Red, since: NOW-9m, rule: Dead, lastError: timeout}
      - {key: api.example.org, color: Yellow, since: NOW-31s, rule: Dead, lastError: HTTP 502}
    isolatedNodes: [node-c]
    isolatedNodesTotal: 1
    skew: node-b +1m30s
    skewedNodes: [{name: node-b, offset: +1m30s}]
    skewedNodesTotal: 1
    conditions:
      - {type: NodesIsolated, status: "True", reason: NodesFailingAlone, message: Pods on node-c fail, lastTransitionTime: NOW-2m}

- metadata: {namespace: shop, name: catalog}
  status: {color: Green, since: NOW-290h, admittedPercent: 100, clients: 64, traffic: {callsPerSecond: 18000, failurePercent: 0, time: NOW-1h}}

- metadata: {namespace: shop, name: reviews}
  spec: {mode: Observe}
  status: {color: Green, since: NOW-3h, admittedPercent: 100, clients: 0}
