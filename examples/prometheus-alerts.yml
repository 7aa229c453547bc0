# Alert rules for a scrape job named "tidings"; docs/monitoring.md has the job and the metrics.
# Send these alerts by a way that does not pass through Tidings.
groups:
  - name: tidings
    rules:
      - alert: TidingsDown
        expr: up{job="tidings"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Tidings on {{ $labels.instance }} does not answer"

      - alert: TidingsUnhealthy
        expr: tidings_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Tidings cannot write, or a worker has stopped; see `tidings status`"

      # Half open counts too, or every probe would start the five minutes again.
      - alert: TidingsChannelFailing
        expr: tidings_breaker_state > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The breaker of {{ $labels.channel }} {{ $labels.service }} is open"

      - alert: TidingsQueueStuck
        expr: tidings_queue_oldest_seconds > 1800 unless tidings_channel_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A message on {{ $labels.channel }} has waited {{ $value | humanizeDuration }}"

      - alert: TidingsChannelLeftPaused
        expr: tidings_channel_paused == 1 and tidings_queue_depth > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.channel }} is still paused; see `tidings channels resume`"

      # The gauge, because a counter that first appears at 1 shows no increase.
      - alert: TidingsDeadLetters
        expr: delta(tidings_dead_letters[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "New dead letters on {{ $labels.channel }}; see `tidings dead list`"

      - alert: TidingsPushDropped
        expr: increase(tidings_web_push_dropped_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Web Push has dropped events; its queue_limit may be too low"

      - alert: TidingsEventsReachNobody
        expr: increase(tidings_unrouted_events_total[1h]) > 0
        labels: { severity: info }
        annotations:
          summary: "Events have reached nobody; see `tidings events list` and `tidings explain`"

      - alert: TidingsReloadFailed
        expr: tidings_last_reload_success == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The config on disk does not load, so a restart would fail; see `tidings status`"

      - alert: TidingsEventLoopBlocked
        expr: tidings_event_loop_lag_seconds > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The daemon keeps stalling: the machine is overloaded, or a plugin blocks"
