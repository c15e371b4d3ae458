# Prometheus alert rules for Ticketrail: one for each finding of `rail.admin.health()`, and one for the scrape itself.
# Every process that serves /metrics reports the same numbers, so each rule takes the largest across instances.
groups:
  - name: ticketrail
    rules:
      - alert: TicketrailBehind
        expr: max without (instance, pod) (ticketrail_finding{code="behind"}) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'Jobs of {{ $labels.queue }} have waited longer than its alertAfter'
          description: 'Add workers, or lift what holds the queue back. `ticketrail health` gives the rates and the cause.'

      - alert: TicketrailNoWorker
        expr: max without (instance, pod) (ticketrail_finding{code="no-worker"}) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.queue }} has work that is due, and no worker'
          description: 'Start a worker that has its handler.'

      - alert: TicketrailStranded
        expr: max without (instance, pod) (ticketrail_finding{code="stranded"}) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'Jobs of {{ $labels.queue }} are held by a worker that has died'
          description: 'Start a worker, which takes them over. If there are workers, find out why they keep dying.'

      - alert: TicketrailFailing
        expr: max without (instance, pod) (ticketrail_finding{code="failing"}) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'Jobs of {{ $labels.queue }} keep failing'
          description: '`ticketrail health` gives the commonest error. Fix it or roll back.'

      - alert: TicketrailDeadLetters
        expr: max without (instance, pod) (ticketrail_finding{code="dead-letters"}) == 1
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.queue }} has dead jobs'
          description: 'Fix the cause and retry them, or remove them.'

      - alert: TicketrailUnaccounted
        expr: max without (instance, pod) (ticketrail_finding{code="unaccounted"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: 'Data of {{ $labels.queue }} was deleted or changed from outside'
          description: 'Find out what did it, enqueue again what was lost, and then call admin.reconcile().'

      - alert: TicketrailServer
        expr: max without (instance, pod) (ticketrail_finding{code="server"}) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'A server is nearly full, or would lose its jobs in a restart'
          description: '`ticketrail health` names the server and the remedy.'

      - alert: TicketrailMetricsMissing
        expr: absent(ticketrail_finding{code="server"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: 'No metrics from Ticketrail, so no other alert can fire'
          description: 'The process that serves /metrics is down, or cannot use its server. Run `ticketrail health`.'
