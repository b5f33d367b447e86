# For "promtool test rules". Samples are a minute apart, and "1x60" is 61 of them.
rule_files: [../../../config/prometheus/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: Red pages through probes and a new leader, but not when brief, idle or locked
    interval: 1m
    input_series:
      - {series: 'signalbox_breaker_color{namespace="shop",name="pay",color="Red",pod="a"}', values: 1 1 0 1 1 0 stale}
      - {series: 'signalbox_breaker_tripped{namespace="shop",name="pay",pod="a"}', values: 1x5 stale}
      - {series: 'signalbox_breaker_color{namespace="shop",name="pay",color="Red",pod="b"}', values: _x6 1 1 0 1 1 1 0x9}
      - {series: 'signalbox_breaker_tripped{namespace="shop",name="pay",pod="b"}', values: _x6 1x5 0x9}
      - {series: 'signalbox_breaker_color{namespace="shop",name="brief",color="Red"}', values: 1x7 0x20}
      - {series: 'signalbox_breaker_tripped{namespace="shop",name="brief"}', values: 1x7 0x20}
      - {series: 'signalbox_breaker_color{namespace="shop",name="idle",color="Red"}', values: 1 0x20}
      - {series: 'signalbox_breaker_tripped{namespace="shop",name="idle"}', values: 1x20}
      - {series: 'signalbox_breaker_color{namespace="shop",name="locked",color="Red"}', values: 1x20}
      - {series: 'signalbox_breaker_tripped{namespace="shop",name="locked"}', values: 1x20}
      - {series: 'signalbox_breaker_locked{namespace="shop",name="locked",color="Red",expires="true"}', values: 1x20}
    alert_rule_test:
      - {alertname: SignalboxBreakerRedTooLong, eval_time: 9m}
      - alertname: SignalboxBreakerRedTooLong
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, name: pay}
            exp_annotations: {summary: shop/pay has been Red for 10 minutes.}
      - {alertname: SignalboxBreakerRedTooLong, eval_time: 12m}

  - name: shedding warns through its pauses, but not when brief or when calls have stopped
    interval: 1m
    input_series:
      - {series: 'signalbox_breaker_shedding{namespace="shop",name="pay"}', values: 1 1 0 1 1 0 1x6 0x9}
      - {series: 'signalbox_breaker_window_calls{namespace="shop",name="pay",outcome="success"}', values: 500x25}
      - {series: 'signalbox_breaker_shedding{namespace="shop",name="brief"}', values: 1x5 0x20}
      - {series: 'signalbox_breaker_window_calls{namespace="shop",name="brief",outcome="success"}', values: 500x25}
      - {series: 'signalbox_breaker_shedding{namespace="shop",name="idle"}', values: 1x25}
      - {series: 'signalbox_breaker_window_calls{namespace="shop",name="idle",outcome="success"}', values: 500 0x24}
    alert_rule_test:
      - {alertname: SignalboxBreakerShedding, eval_time: 9m}
      - alertname: SignalboxBreakerShedding
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: pay}
            exp_annotations: {summary: shop/pay has been shedding calls for 10 minutes.}
      - {alertname: SignalboxBreakerShedding, eval_time: 16m}

  - name: five trips are flapping, even across two leaders; four are not, nor are old ones
    interval: 1m
    input_series:
      - {series: 'signalbox_breaker_trips_total{namespace="shop",name="pay",pod="a"}', values: 0x30 1 2 3 stale}
      - {series: 'signalbox_breaker_trips_total{namespace="shop",name="pay",pod="b"}', values: _x34 3 4 5x60}
      - {series: 'signalbox_breaker_trips_total{namespace="shop",name="four"}', values: 0x30 1 2 3 4x60}
      - {series: 'signalbox_breaker_trips_total{namespace="shop",name="old",pod="a"}', values: 90x33 stale}
      - {series: 'signalbox_breaker_trips_total{namespace="shop",name="old",pod="b"}', values: _x34 90x60}
    alert_rule_test:
      - {alertname: SignalboxBreakerFlapping, eval_time: 35m}
      - alertname: SignalboxBreakerFlapping
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: pay}
            exp_annotations: {summary: shop/pay has tripped 5 times or more in 30 minutes.}
      - {alertname: SignalboxBreakerFlapping, eval_time: 70m}

  - name: a skewed node has one alert, however many breakers list it
    interval: 1m
    input_series:
      - {series: 'signalbox_breaker_node_clock_skewed{namespace="shop",name="pay",node="b"}', values: 1x11 stale}
      - {series: 'signalbox_breaker_node_clock_skewed{namespace="shop",name="mail",node="b"}', values: 1x11 stale}
    alert_rule_test:
      - {alertname: SignalboxClockSkewed, eval_time: 9m}
      - alertname: SignalboxClockSkewed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, node: b}
            exp_annotations: {summary: The clock of b disagrees with Redis's.}
      - {alertname: SignalboxClockSkewed, eval_time: 12m}

  - name: a node stays isolated, and another recovers in time
    interval: 1m
    input_series:
      - {series: 'signalbox_breaker_node_isolated{namespace="shop",name="pay",node="c"}', values: 1x20}
      - {series: 'signalbox_breaker_node_isolated{namespace="shop",name="pay",node="d"}', values: 1x8 stale}
    alert_rule_test:
      - {alertname: SignalboxNodeIsolated, eval_time: 9m}
      - alertname: SignalboxNodeIsolated
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: pay, node: c}
            exp_annotations: {summary: "Pods on c are Red for shop/pay, and the fleet is not."}

  - name: a workload stays isolated, and blames no node
    interval: 1m
    input_series:
      - {series: 'signalbox_breaker_workload_isolated{namespace="shop",name="pay",workload="shop/cart"}', values: 1x20}
      - {series: 'signalbox_breaker_isolated_clients{namespace="shop",name="pay",reason="WorkloadsFailingAlone"}', values: 2x20}
    alert_rule_test:
      - {alertname: SignalboxWorkloadIsolated, eval_time: 9m}
      - alertname: SignalboxWorkloadIsolated
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: pay, workload: shop/cart}
            exp_annotations: {summary: "Pods of shop/cart are Red for shop/pay, and other workloads are not."}
      - {alertname: SignalboxNodeIsolated, eval_time: 11m}
      - {alertname: SignalboxPodsIsolated, eval_time: 11m}

  - name: pods trip by chance, on and off
    interval: 1m
    input_series:
      - {series: 'signalbox_breaker_isolated_clients{namespace="shop",name="pay",reason="ScatteredFailures"}', values: 1x4 stale 2x3 stale 1x3}
    alert_rule_test:
      - alertname: SignalboxPodsIsolated
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: pay, reason: ScatteredFailures}
            exp_annotations: {summary: "Some pods are Red for shop/pay, and no node or workload is to blame."}

  - name: a lock with no end is forgotten, even across a time with no leader
    interval: 1m
    input_series:
      - {series: 'signalbox_breaker_locked{namespace="shop",name="pay",color="Green",expires="false",pod="a"}', values: 1x100 stale}
      - {series: 'signalbox_breaker_locked{namespace="shop",name="pay",color="Green",expires="false",pod="b"}', values: _x103 1x140 stale}
      - {series: 'signalbox_breaker_locked{namespace="shop",name="planned",color="Red",expires="true"}', values: 1x300}
    alert_rule_test:
      - {alertname: SignalboxLockForgotten, eval_time: 3h59m}
      - alertname: SignalboxLockForgotten
        eval_time: 4h1m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: pay, color: Green}
            exp_annotations: {summary: "shop/pay has been locked Green for 4 hours, with no end set."}
      - {alertname: SignalboxLockForgotten, eval_time: 4h10m}

  - name: not Ready and running alone, until Redis going down explains both
    interval: 1m
    input_series:
      - {series: 'signalbox_redis_up{pod="a"}', values: 1x14 0x9 1x5}
      - {series: 'signalbox_breaker_ready{namespace="shop",name="pay"}', values: 0x30}
      - {series: 'signalbox_breaker_ready{namespace="shop",name="mail"}', values: 1x30}
      - {series: 'signalbox_client_alone{breaker="shop/pay",pod="x"}', values: 1x30}
      - {series: 'signalbox_client_alone{breaker="shop/pay",pod="y"}', values: 1x30}
      - {series: 'signalbox_client_alone{breaker="shop/pay",pod="z"}', values: 0x30}
      - {series: 'signalbox_client_alone{breaker="shop/mail",pod="x"}', values: 1 0x30}
    alert_rule_test:
      - {alertname: SignalboxBreakerNotReady, eval_time: 9m}
      - {alertname: SignalboxPodsRunningAlone, eval_time: 9m}
      - alertname: SignalboxBreakerNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: pay}
            exp_annotations: {summary: The config of shop/pay has not reached Redis.}
      - alertname: SignalboxPodsRunningAlone
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, breaker: shop/pay}
            exp_annotations: {summary: shop/pay is running alone in 2 of its processes.}
      - {alertname: SignalboxRedisDown, eval_time: 16m}
      - alertname: SignalboxRedisDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The Signalbox operator cannot write to Redis.}
      - {alertname: SignalboxBreakerNotReady, eval_time: 18m}
      - {alertname: SignalboxPodsRunningAlone, eval_time: 18m}
      - {alertname: SignalboxOperatorDown, eval_time: 24m}
      - {alertname: SignalboxRedisDown, eval_time: 25m}

  - name: a change of leader is silent, and a standby that never leads is not
    interval: 1m
    input_series:
      - {series: 'signalbox_redis_up{pod="a"}', values: 1x5 stale}
      - {series: 'signalbox_redis_up{pod="b"}', values: _x8 1x7 stale}
      - {series: 'up{job="signalbox",pod="c"}', values: 1x30}
    alert_rule_test:
      - {alertname: SignalboxOperatorDown, eval_time: 7m}
      - {alertname: SignalboxOperatorDown, eval_time: 20m}
      - alertname: SignalboxOperatorDown
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No Signalbox operator is leading, or Prometheus cannot scrape it."}
      - {alertname: SignalboxRedisDown, eval_time: 22m}
