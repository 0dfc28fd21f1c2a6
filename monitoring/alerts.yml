# Prometheus rules for aha. The thresholds are starting points. docs/service.md lists the metrics.
groups:
  - name: aha-rankings
    rules:
      - record: aha:input_percentile:mean1h
        expr: >
          sum by (input) (increase(aha_input_percentiles_total{input!="other"}[1h]))
          / sum by (input) (increase(aha_input_values_total[1h]) - increase(aha_input_unknown_total[1h]))
      - record: aha:input_unknown:share1h
        expr: >
          sum by (input) (increase(aha_input_unknown_total[1h]))
          / (sum by (input) (increase(aha_input_values_total[1h])) > 0)
      # At the rate of the week before this hour.
      - record: aha:clickouts:expected1h
        expr: >
          sum(increase(aha_lists_total[1h]))
          * sum(increase(aha_clickouts_total[7d] offset 1h)) / sum(increase(aha_lists_total[7d] offset 1h))
          and sum(increase(aha_clickouts_total[7d] offset 1h)) > 200
      - record: aha:clickouts_per_list:ratio1h
        expr: >
          sum by (arm) (increase(aha_clickouts_total[1h])) / sum by (arm) (increase(aha_lists_total[1h]))
      - record: aha:clickouts_per_list:best1h
        expr: >
          max(aha:clickouts_per_list:ratio1h and on (arm) sum by (arm) (increase(aha_clickouts_total[1h])) > 200)

      - alert: AhaInputDrifted
        expr: >
          (aha:input_percentile:mean1h > 0.75 or aha:input_percentile:mean1h < 0.25)
          and on (input)
          sum by (input) (increase(aha_input_values_total[1h]) - increase(aha_input_unknown_total[1h])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.input }} lies far from the training data."
          description: Check its unit and currency at the sender. If the change is real, train again.
      - alert: AhaInputWentMissing
        expr: >
          aha:input_unknown:share1h - avg_over_time(aha:input_unknown:share1h[7d] offset 1h) > 0.3
          and on (input) sum by (input) (increase(aha_input_values_total[1h])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.input }} is missing or unknown far more often than in the past week."
          description: Check whether the sender has dropped it, renamed it, or changed how it spells its values.
      - alert: AhaClicksFell
        expr: >
          sum(increase(aha_clickouts_total[1h])) < 0.7 * aha:clickouts:expected1h
          and aha:clickouts:expected1h > 200
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Lists get far fewer clickouts than in the past week.
          description: If a bundle was just promoted, run `aha models rollback`. Otherwise check that events arrive.
      - alert: AhaBundleIsBehind
        expr: >
          aha:clickouts_per_list:ratio1h{arm=~"current|candidate"} < 0.7 * scalar(aha:clickouts_per_list:best1h)
          and on (arm) sum by (arm) (increase(aha_lists_total[1h])) * scalar(aha:clickouts_per_list:best1h) > 200
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.arm }} arm gets far fewer clickouts a list than another."
          description: Confirm it with `aha compare`, then run `aha models rollback` or `aha models unstage`.
      - alert: AhaBundleIsStale
        expr: sum(rate(aha_unknown_hotels_total[1h])) / sum(rate(aha_hotels_total[1h])) > 0.2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the hotels ranked were not in the training data.
          description: Train again, or check that ids are written as they were in the log.
      - alert: AhaRankingsDegraded
        expr: sum(rate(aha_degraded_total[5m])) / sum(rate(aha_lists_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Lists are ranked without their sessions.
          description: Look at Redis, and at `cause` in the log.
      - alert: AhaRankingsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(aha_request_seconds_bucket{route="/rank"}[5m]))) > 0.025
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One ranking in a hundred takes over 25 ms.
          description: aha_stage_seconds shows where the time goes.

  - name: aha-events
    rules:
      - alert: AhaEventsRefused
        expr: sum by (cause) (rate(aha_refused_events_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Events are refused because of: {{ $labels.cause }}."
          description: For the store or the journal, see `cause` in the log. For a field, the sender's answer says why.
      - alert: AhaRequestsTurnedAway
        expr: sum by (route, status) (rate(aha_requests_total{route=~"/rank|/events",status=~"401|403|413"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route }} answers {{ $labels.status }}."
          description: Check the sender's key and host name, and the size of its bodies.
      - alert: AhaEventsNameNoHotel
        expr: sum(rate(aha_no_reference_total[5m])) / sum(rate(aha_events_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Actions on hotels arrive without a hotel.
          description: The hotel's id belongs in `reference`. aha_unused_fields_total may show where it is.
      - alert: AhaKafkaFails
        expr: sum by (cause) (rate(aha_kafka_faults_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "A consumer keeps meeting faults of: {{ $labels.cause }}."
          description: Its log has the cause.
      - alert: AhaJournalFails
        expr: sum(rate(aha_journal_failures_total[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The journal is losing lines, or its upkeep fails.
          description: Look at `journal fault` in the log, the volume's free space, and AHA_JOURNAL_DAYS.

  - name: aha-service
    rules:
      - alert: AhaIsDown
        expr: absent(aha_model_workers)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica can be scraped.
          description: Check that the service runs, and that Prometheus sends its key.
      - alert: AhaFaults
        expr: sum(increase(aha_requests_total{status="500"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Requests end in a fault of the service.
          description: Look for `traceback` in the log.
      - alert: AhaOverloaded
        expr: sum(rate(aha_shed_total[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Full workers refuse requests.
          description: Add workers or replicas.
      - alert: AhaWorkersDie
        expr: sum(increase(aha_worker_restarts_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A worker died or hung.
          description: Check the memory limit, and look for a stack on standard error.
      - alert: AhaLogsLost
        expr: sum(rate(aha_log_dropped_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Log lines are dropped.
          description: Check whatever reads standard output.
      - alert: AhaBundleRefused
        expr: sum(increase(aha_refused_bundles_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A bundle was refused, and the one before it still serves.
          description: Look for `bundle refused` in the log.
      - alert: AhaCatalogueFails
        expr: sum by (kind) (increase(aha_catalogue_faults_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The live catalogue has a fault: {{ $labels.kind }}."
          description: Look for `catalogue fault` or `catalogue lost` in the log.
      - alert: AhaBundleLost
        expr: >
          sum(aha_model_workers{version="rule"}) > 0
          and on () count(max_over_time(aha_model_workers{version!="rule"}[1d]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The rule ranks, where a bundle did within the past day.
          description: Check the models volume.
      - alert: AhaWorkersDisagree
        expr: count(sum by (version) (aha_model_workers)) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers serve different bundles.
          description: Check that every replica sees the same models volume.
      - alert: AhaNoCandidate
        expr: sum(rate(aha_no_candidate_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Lists ask for the candidate, and none is loaded.
          description: See `aha models list`.
