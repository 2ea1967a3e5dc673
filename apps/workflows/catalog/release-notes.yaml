apiVersion: workflow/v1
kind: WorkflowDefinition
metadata:
  name: release-notes
  description: Write release notes on a ticket, every Friday or when asked.
triggers:
  - {id: by_hand, kind: manual, config: {title: Release notes}}
  - id: weekly
    kind: cron
    config:
      schedule: 0 15 * * 5
      timezone: UTC
      title: Release notes for the week
      body: Cover the last seven days.
spec:
  steps:
    - {id: by_hand, type: trigger, config: {triggerId: by_hand}, next: [write]}
    - {id: weekly, type: trigger, config: {triggerId: weekly}, next: [write]}
    - id: write
      type: action
      config: {action: agent.invoke, card: release-writer, repo: {$ref: project.repo}}
      branches: {passed: post, failed: escalate, blocked: escalate}
    - id: post
      type: action
      config: {action: ticket.comment, comment: "{{ nodes.write.output.summary }}"}
      branches: {posted: close, blocked: escalate}
    - id: close
      type: action
      config: {action: ticket.close}
      branches: {blocked: escalate}
    - {id: escalate, type: gate, gateConfig: {gateType: escalation}}
