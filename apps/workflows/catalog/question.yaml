apiVersion: workflow/v1
kind: WorkflowDefinition
metadata:
  name: question
  description: Answer a ticket's question about the code, and close it.
triggers:
  - {id: by_hand, kind: manual}
  - {id: assigned, kind: signal, config: {signalEventType: ticket.assigned}}
spec:
  steps:
    - {id: by_hand, type: trigger, config: {triggerId: by_hand}, next: [answer]}
    - {id: assigned, type: trigger, config: {triggerId: assigned}, next: [answer]}
    - id: answer
      type: action
      config: {action: agent.invoke, card: codebase-guide, repo: {$ref: project.repo}}
      branches: {passed: post, failed: escalate, blocked: escalate}
    - id: post
      type: action
      config: {action: ticket.comment, comment: "{{ nodes.answer.output.summary }}"}
      branches: {posted: close, blocked: escalate}
    - id: close
      type: action
      config: {action: ticket.close}
      branches: {blocked: escalate}
    - {id: escalate, type: gate, gateConfig: {gateType: escalation}}
