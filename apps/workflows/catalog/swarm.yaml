apiVersion: workflow/v1
kind: WorkflowDefinition
metadata:
  name: swarm
  description: Share a ticket among several agents, then merge it on one person's sign-off.
triggers:
  - {id: assigned, kind: signal, config: {signalEventType: ticket.assigned}}
spec:
  steps:
    - {id: start, type: trigger, config: {triggerId: assigned}, next: [plan]}

    # The coordinator plans, and hands a scope to each implementer. Rensei tests each branch and
    # hands the green ones to a reviewer. The coordinator merges those that are accepted.
    - id: plan
      type: action
      config:
        action: agent.invoke
        card: coordinator
        repo: {$ref: project.repo}
        timeoutSeconds: 14400
      branches: {passed: test, failed: retry, blocked: escalate}

    # The whole is tested and reviewed by steps that no agent can leave out.
    - id: test
      type: action
      config: {action: repo.test}
      branches: {passed: drift, failed: retry, blocked: escalate}
    - id: drift
      type: action
      config: {action: repo.drift}
      branches: {reported: review, blocked: escalate}
    - id: review
      type: action
      config: {action: agent.invoke, card: reviewer, repo: {$ref: project.repo}}
      branches: {passed: open_pr, failed: retry, blocked: escalate}
    - id: open_pr
      type: action
      config: {action: pr.open}
      branches: {opened: checks, changed: recheck, blocked: escalate}
    - id: checks
      type: action
      config: {action: pr.checks}
      branches: {passed: signoff, failed: retry, changed: recheck, blocked: escalate}
    - id: signoff
      type: gate
      gateConfig: {gateType: signoff}
      branches: {approved: update, rejected: retry, changed: recheck}

    # If the base branch has moved, merge it in and test again before merging.
    - id: update
      type: action
      config: {action: pr.update}
      branches:
        current: merge
        updated: retest
        changed: recheck
        conflict: retry
        blocked: escalate
    - id: retest
      type: action
      config: {action: repo.test}
      branches: {passed: merge, failed: retry, blocked: escalate}
    - id: merge
      type: action
      config: {action: pr.merge}
      branches: {merged: close, moved: catch_up, changed: recheck, failed: retry, blocked: escalate}
    - id: close
      type: action
      config: {action: ticket.close, tracker: {$ref: project.tracker}}
      branches: {blocked: escalate}

    # The work itself fell short: three passes in all, then a person.
    - id: retry
      type: loop
      config: {maxRetries: 2}
      branches: {again: plan, exhausted: escalate}
    # The change is no longer the one that was signed off.
    - id: recheck
      type: loop
      config: {maxRetries: 10}
      branches: {again: test, exhausted: escalate}
    # The base moved between the test and the merge.
    - id: catch_up
      type: loop
      config: {maxRetries: 10}
      branches: {again: update, exhausted: escalate}

    # A retry from here goes back to the step that escalated, with every loop's count reset.
    - {id: escalate, type: gate, gateConfig: {gateType: escalation}}
