apiVersion: workflow/v1
kind: WorkflowDefinition
metadata:
  name: impact
  description: Say on a ticket what its change would touch or break. It stays open.
triggers:
  - {id: by_hand, kind: manual}
  - {id: assigned, kind: signal, config: {signalEventType: ticket.assigned}}
spec:
  steps:
    - {id: by_hand, type: trigger, config: {triggerId: by_hand}, next: [analyse]}
    - {id: assigned, type: trigger, config: {triggerId: assigned}, next: [analyse]}
    - id: analyse
      type: action
      config: {action: agent.invoke, card: impact-analyst, repo: {$ref: project.repo}}
      branches: {passed: post, failed: escalate, blocked: escalate}
    - id: post
      type: action
      config: {action: ticket.comment, comment: "{{ nodes.analyse.output.summary }}"}
      branches: {blocked: escalate}
    - {id: escalate, type: gate, gateConfig: {gateType: escalation}}
