rule_files:
  - ../../monitoring/alerts.yml
evaluation_interval: 1m

# Each finding is present for one scrape at minute 2, as in a deploy, and then from minute 5 to minute 10.
tests:
  - name: TicketrailBehind
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="behind", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
      - series: 'ticketrail_finding{queue="emails", code="behind", instance="b"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailBehind, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailBehind, eval_time: 6m, exp_alerts: [] }
      - { alertname: TicketrailBehind, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailBehind
        eval_time: 7m
        exp_alerts:
          - exp_labels: { queue: emails, code: behind, severity: warning }
            exp_annotations:
              summary: 'Jobs of emails have waited longer than its alertAfter'
              description: 'Add workers, or lift what holds the queue back. `ticketrail health` gives the rates and the cause.'

  - name: TicketrailNoWorker
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="no-worker", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailNoWorker, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailNoWorker, eval_time: 6m, exp_alerts: [] }
      - { alertname: TicketrailNoWorker, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailNoWorker
        eval_time: 7m
        exp_alerts:
          - exp_labels: { queue: emails, code: no-worker, severity: critical }
            exp_annotations:
              summary: 'emails has work that is due, and no worker'
              description: 'Start a worker that has its handler.'

  - name: TicketrailStranded
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="stranded", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailStranded, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailStranded, eval_time: 6m, exp_alerts: [] }
      - { alertname: TicketrailStranded, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailStranded
        eval_time: 7m
        exp_alerts:
          - exp_labels: { queue: emails, code: stranded, severity: critical }
            exp_annotations:
              summary: 'Jobs of emails are held by a worker that has died'
              description: 'Start a worker, which takes them over. If there are workers, find out why they keep dying.'

  - name: TicketrailFailing
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="failing", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailFailing, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailFailing, eval_time: 6m, exp_alerts: [] }
      - { alertname: TicketrailFailing, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: { queue: emails, code: failing, severity: critical }
            exp_annotations:
              summary: 'Jobs of emails keep failing'
              description: '`ticketrail health` gives the commonest error. Fix it or roll back.'

  - name: TicketrailDeadLetters
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="dead-letters", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
      - series: 'ticketrail_finding{code="dead-letters", instance="a"}'
        values: 1x11
    alert_rule_test:
      - { alertname: TicketrailDeadLetters, eval_time: 4m, exp_alerts: [] }
      - { alertname: TicketrailDeadLetters, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailDeadLetters
        eval_time: 5m
        exp_alerts:
          - exp_labels: { queue: emails, code: dead-letters, severity: warning }
            exp_annotations:
              summary: 'emails has dead jobs'
              description: 'Fix the cause and retry them, or remove them.'

  - name: TicketrailInboxRejected
    interval: 1m
    input_series:
      - series: 'ticketrail_inbox_items{inbox="jobs", state="rejected", instance="a"}'
        values: 0 0 3 0
    alert_rule_test:
      - { alertname: TicketrailInboxRejected, eval_time: 1m, exp_alerts: [] }
      - { alertname: TicketrailInboxRejected, eval_time: 3m, exp_alerts: [] }
      - alertname: TicketrailInboxRejected
        eval_time: 2m
        exp_alerts:
          - exp_labels: { inbox: jobs, severity: warning }
            exp_annotations:
              summary: 'The inbox jobs has rejected items'
              description: '`ticketrail rejected` gives the reasons. Then use its `--retry-all` or `--remove-all`.'

  - name: TicketrailInboxStuck
    interval: 1m
    input_series:
      - series: 'ticketrail_inbox_items{inbox="forgotten", state="waiting", instance="a"}'
        values: 0 1 1 1 5 5 5 9 9 9 9 9 0
      - series: 'ticketrail_inbox_items{inbox="busy", state="waiting", instance="a"}'
        values: 4 9 2 7 8 9 3 5 6 7 8 2 4
      - series: 'ticketrail_inbox_items{inbox="catching-up", state="waiting", instance="a"}'
        values: 9000-100x12
      - series: 'ticketrail_inbox_items{inbox="idle", state="waiting", instance="a"}'
        values: 0x12
    alert_rule_test:
      - { alertname: TicketrailInboxStuck, eval_time: 10m, exp_alerts: [] }
      - { alertname: TicketrailInboxStuck, eval_time: 12m, exp_alerts: [] }
      - alertname: TicketrailInboxStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: { inbox: forgotten, severity: critical }
            exp_annotations:
              summary: 'The list of the inbox forgotten has not shrunk for ten minutes'
              description: 'Start a process that opens the inbox. If there is one, see whether its log says that it is held up.'

  - name: TicketrailUnaccounted
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="unaccounted", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailUnaccounted, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailUnaccounted, eval_time: 5m, exp_alerts: [] }
      - { alertname: TicketrailUnaccounted, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailUnaccounted
        eval_time: 6m
        exp_alerts:
          - exp_labels: { queue: emails, code: unaccounted, severity: critical }
            exp_annotations:
              summary: 'Data of emails was deleted or changed from outside'
              description: 'Find out what did it, enqueue again what was lost, and then call admin.reconcile().'

  - name: TicketrailMemory
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="memory", instance="a"}'
        values: 0 1 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailMemory, eval_time: 4m, exp_alerts: [] }
      - { alertname: TicketrailMemory, eval_time: 8m, exp_alerts: [] }
      - alertname: TicketrailMemory
        eval_time: 7m
        exp_alerts:
          - exp_labels: { queue: emails, code: memory, severity: warning }
            exp_annotations:
              summary: 'The jobs of emails are filling the server'
              description: '`ticketrail memory` shows whether its dead jobs or its backlog take the room.'

  - name: TicketrailServer
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{code="server", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailServer, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailServer, eval_time: 6m, exp_alerts: [] }
      - { alertname: TicketrailServer, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailServer
        eval_time: 7m
        exp_alerts:
          - exp_labels: { code: server, severity: warning }
            exp_annotations:
              summary: 'A server is nearly full, or would lose its jobs in a restart'
              description: '`ticketrail health` names the server and the remedy.'

  - name: TicketrailHeld
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="held", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailHeld, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailHeld, eval_time: 6m, exp_alerts: [] }
      - { alertname: TicketrailHeld, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailHeld
        eval_time: 7m
        exp_alerts:
          - exp_labels: { queue: emails, code: held, severity: warning }
            exp_annotations:
              summary: 'A handler has put emails, or a group of it, on hold for longer than its alertAfter'
              description: '`ticketrail health` says for how long. If that is a mistake, `ticketrail resume` lifts it.'

  - name: TicketrailScheduleBlocked
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="blocked-schedule", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailScheduleBlocked, eval_time: 9m, exp_alerts: [] }
      - { alertname: TicketrailScheduleBlocked, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailScheduleBlocked
        eval_time: 10m
        exp_alerts:
          - exp_labels: { queue: emails, code: blocked-schedule, severity: warning }
            exp_annotations:
              summary: 'A schedule of emails makes no jobs, since its last one has not ended'
              description: '`ticketrail health` names the schedule and the job. Let that job end, or cancel it.'

  - name: TicketrailStuckHandler
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{queue="emails", code="stuck-handler", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailStuckHandler, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailStuckHandler, eval_time: 9m, exp_alerts: [] }
      - { alertname: TicketrailStuckHandler, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailStuckHandler
        eval_time: 10m
        exp_alerts:
          - exp_labels: { queue: emails, code: stuck-handler, severity: warning }
            exp_annotations:
              summary: 'A handler of emails goes on long after it was aborted'
              description: '`ticketrail health` names the job and its worker. Restart that worker, and pass job.signal on.'

  - name: TicketrailInboxStalled
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{code="inbox", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailInboxStalled, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailInboxStalled, eval_time: 6m, exp_alerts: [] }
      - { alertname: TicketrailInboxStalled, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailInboxStalled
        eval_time: 7m
        exp_alerts:
          - exp_labels: { code: inbox, severity: critical }
            exp_annotations:
              summary: 'An inbox has items and no process that reads them, or its key is not a list'
              description: '`ticketrail health` names the inbox and the remedy.'

  - name: TicketrailOutbox
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{code="outbox", instance="a"}'
        values: 0 0 1 0 0 1 1 1 1 1 1 0
    alert_rule_test:
      - { alertname: TicketrailOutbox, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailOutbox, eval_time: 6m, exp_alerts: [] }
      - { alertname: TicketrailOutbox, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailOutbox
        eval_time: 7m
        exp_alerts:
          - exp_labels: { code: outbox, severity: critical }
            exp_annotations:
              summary: 'An outbox is not draining, or has set rows aside'
              description: '`ticketrail health` names the outbox and the cause.'

  - name: TicketrailMetricsMissing
    interval: 1m
    input_series:
      - series: 'ticketrail_finding{code="server"}'
        values: 0 0 stale 0 0 stale _x5 0 0
    alert_rule_test:
      - { alertname: TicketrailMetricsMissing, eval_time: 2m, exp_alerts: [] }
      - { alertname: TicketrailMetricsMissing, eval_time: 9m, exp_alerts: [] }
      - { alertname: TicketrailMetricsMissing, eval_time: 11m, exp_alerts: [] }
      - alertname: TicketrailMetricsMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { code: server, severity: critical }
            exp_annotations:
              summary: 'No metrics from Ticketrail, so no other alert can fire'
              description: 'The process that serves /metrics is down, or cannot use its server. Run `ticketrail health`.'
