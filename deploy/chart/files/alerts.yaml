# Generated from deploy/alerts.yaml by `make manifests`.
# Prometheus alert rules. A standby gets no calls, so none of these fires for a lack of them.
groups:
  - name: volume-extender
    rules:
      - alert: VolumeExtenderAbsent
        expr: absent(volume_extender_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No extender is being scraped. If none runs, opted-in pods stay Pending.
      - alert: VolumeExtenderNotReady
        expr: volume_extender_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot decide. Its /readyz says why."
      - alert: VolumeExtenderSlowFilter
        expr: |
          histogram_quantile(0.99, rate(volume_extender_request_duration_seconds_bucket{verb="filter"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Filter takes over a second, and the scheduler gives up after five.
      - alert: VolumeExtenderBindsFailing
        # Losing a race (refused, conflict) is normal in a burst.
        expr: |
          sum without (outcome) (rate(volume_extender_binds_total{outcome=~"denied|failed|unavailable"}[5m]))
            > 0.25 * sum without (outcome) (rate(volume_extender_binds_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of binds fail. The log's bind lines give the errors.
      - alert: VolumeExtenderBindStuck
        expr: volume_extender_oldest_waiting_bind_seconds > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A pod has waited five minutes for its volume. Run volume-extender explain -A.
      - alert: VolumeExtenderChargesExpiring
        expr: increase(volume_extender_expired_charges_total[15m]) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A driver's capacity reports keep failing to reflect new volumes in time.
      - alert: VolumeExtenderPlaceholdersFailing
        # Lacking the right is a choice: fence.enabled=false.
        expr: increase(volume_extender_placeholder_errors_total{reason!="no_right"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Placeholders cannot be written, so held room may be lost. The log gives the error.
      - alert: VolumeExtenderPodStuck
        # Every replica reports the same pods.
        expr: max without (instance, pod) (volume_extender_stuck_pods) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Pods are stuck on storage ({{ $labels.cause }}). Run volume-extender explain -A."
      - alert: VolumeExtenderRebuildRefused
        expr: max without (instance, pod) (volume_extender_open_rebuilds{state="refused"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica has lost its node, and is not being rebuilt. Its RebuildRefused event says why.
      - alert: VolumeExtenderPoolNearlyFull
        expr: max without (instance, pod) (volume_extender_pool_used_ratio) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} of class {{ $labels.class }} is over 90% full. Run volume-extender capacity."
