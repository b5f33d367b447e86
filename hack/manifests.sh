#!/usr/bin/env bash
# Makes the chart and the kustomize base agree. The chart takes the CRD, the roles,
# the alerts and the dashboard from config/, and config/ takes the rest from the chart.
set -euo pipefail
cd "$(dirname "$0")/.."
chart=charts/signalbox

cp config/crd/bases/signalbox.dev_circuitbreakers.yaml $chart/files/crd.yaml
cp config/rbac/role.yaml config/prometheus/alerts.yaml config/grafana/dashboard.json $chart/files/

for file in rbac/{service_account,role_binding,user_roles} manager/{deployment,disruption_budget,metrics_service} \
  redis/{redis,network_policy} credentials/credentials prometheus/{service_monitor,prometheus_rule}; do
  template=templates/${file#*/}.yaml
  # config/credentials adds its flag to the Deployment, so that it stays out of config/manager.
  users=$([ "$file" = manager/deployment ] && echo false || echo true)
  rendered=$(bin/helm template signalbox $chart --namespace signalbox-system --show-only "$template" \
    --set "redis.passwordSecret.name=signalbox-redis,redis.manageUsers=$users" \
    --set metrics.serviceMonitor.enabled=true,metrics.prometheusRule.enabled=true)
  {
    echo "# Generated from $chart/$template by \"make generate\". DO NOT EDIT."
    grep -v -e '^# Source: ' -e '^$' <<<"$rendered"
  } >"config/$file.yaml"
done
