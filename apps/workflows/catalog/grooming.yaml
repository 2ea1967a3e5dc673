apiVersion: workflow/v1
kind: WorkflowDefinition
metadata:
  name: grooming
  description: Say on a ticket whether it is ready, and how to word it. It stays open.
triggers:
  - {id: by_hand, kind: manual}
  - {id: assigned, kind: signal, config: {signalEventType: ticket.assigned}}
spec:
  steps:
    - {id: by_hand, type: trigger, config: {triggerId: by_hand}, next: [groom]}
    - {id: assigned, type: trigger, config: {triggerId: assigned}, next: [groom]}
    - id: groom
      type: action
      config: {action: agent.invoke, card: groomer, repo: {$ref: project.repo}}
      branches: {passed: post, failed: escalate, blocked: escalate}
    - id: post
      type: action
      config: {action: ticket.comment, comment: "{{ nodes.groom.output.summary }}"}
      branches: {blocked: escalate}
    - {id: escalate, type: gate, gateConfig: {gateType: escalation}}
