# Prometheus alert rules for Ticketrail: one for each finding of `rail.admin.health()`, two for inboxes, and one for the
# scrape itself. Every process that serves /metrics reports for all, so each rule takes the largest across instances.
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

      - alert: TicketrailHeld
        expr: max without (instance, pod) (ticketrail_finding{code="held"}) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'A handler has put {{ $labels.queue }}, or a group of it, on hold for longer than its alertAfter'
          description: '`ticketrail health` says for how long. If that is a mistake, `ticketrail resume` lifts it.'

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

      - alert: TicketrailScheduleBlocked
        expr: max without (instance, pod) (ticketrail_finding{code="blocked-schedule"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'A schedule of {{ $labels.queue }} makes no jobs, since its last one has not ended'
          description: '`ticketrail health` names the schedule and the job. Let that job end, or cancel it.'

      - alert: TicketrailStuckHandler
        expr: max without (instance, pod) (ticketrail_finding{code="stuck-handler"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'A handler of {{ $labels.queue }} goes on long after it was aborted'
          description: '`ticketrail health` names the job and its worker. Restart that worker, and pass job.signal on.'

      - alert: TicketrailFailing
        expr: max without (instance, pod) (ticketrail_finding{code="failing"}) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'Jobs of {{ $labels.queue }} keep failing'
          description: '`ticketrail health` gives the commonest error. Fix it or roll back.'

      - alert: TicketrailDeadLetters
        expr: max without (instance, pod) (ticketrail_finding{code="dead-letters", queue!=""}) == 1
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.queue }} has dead jobs'
          description: 'Fix the cause and retry them, or remove them.'

      - alert: TicketrailInboxRejected
        expr: max without (instance, pod, state) (ticketrail_inbox_items{state="rejected"}) > 0
        labels:
          severity: warning
        annotations:
          summary: 'The inbox {{ $labels.inbox }} has rejected items'
          description: '`ticketrail rejected` gives the reasons. Then use its `--retry-all` or `--remove-all`.'

      - alert: TicketrailInboxStalled
        expr: max without (instance, pod) (ticketrail_finding{code="inbox"}) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'An inbox has items and no process that reads them, or its key is not a list'
          description: '`ticketrail health` names the inbox and the remedy.'

      # `resets` counts the times that a series fell. A list that is being drained falls, or is empty, now and then.
      - alert: TicketrailInboxStuck
        expr: >-
          max without (instance, pod, state) (ticketrail_inbox_items{state="waiting"}) > 0
          unless max without (instance, pod, state) (resets(ticketrail_inbox_items{state="waiting"}[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: 'The list of the inbox {{ $labels.inbox }} has not shrunk for ten minutes'
          description: 'Start a process that opens the inbox. If there is one, see whether its log says that it is held up.'

      - alert: TicketrailOutbox
        expr: max without (instance, pod) (ticketrail_finding{code="outbox"}) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'An outbox is not draining, or has set rows aside'
          description: '`ticketrail health` names the outbox and the cause.'

      - alert: TicketrailUnaccounted
        expr: max without (instance, pod) (ticketrail_finding{code="unaccounted"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: 'Data of {{ $labels.queue }} was deleted or changed from outside'
          description: 'Find out what did it, enqueue again what was lost, and then call admin.reconcile().'

      - alert: TicketrailMemory
        expr: max without (instance, pod) (ticketrail_finding{code="memory"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'The jobs of {{ $labels.queue }} are filling the server'
          description: '`ticketrail memory` shows whether its dead jobs or its backlog take the room.'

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
