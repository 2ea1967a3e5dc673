apiVersion: workflow/v1
kind: WorkflowDefinition
metadata:
  name: sdlc
  description: Research, backlog, development, QA and acceptance. A large ticket is split first.
triggers:
  - {id: assigned, kind: signal, config: {signalEventType: ticket.assigned}}
spec:
  steps:
    - {id: start, type: trigger, config: {triggerId: assigned}, next: [research]}

    - id: research
      type: action
      config: {action: agent.invoke, card: planner, repo: {$ref: project.repo}}
      branches: {passed: is_a_part, failed: research_again, blocked: escalate}
    - id: research_again
      type: loop
      config: {maxRetries: 2}
      branches: {again: research, exhausted: escalate}

    # A sub-ticket runs this same workflow, and is not split again.
    - id: is_a_part
      type: condition
      config: {expression: "{{ trigger.data.ticket.is_sub_ticket }}"}
      branches: {yes: development, no: backlog, blocked: escalate}
    - id: backlog
      type: action
      config:
        action: agent.invoke
        card: backlog-writer
        repo: {$ref: project.repo}
        outputs:
          tickets:
            type: list
            description: At most 20 sub-tickets. None, if the ticket is one change.
            default: []
            items:
              type: object
              fields:
                key: {type: string, description: "One word, such as `schema`."}
                title: {type: string, description: At most 200 characters.}
                body: {type: string, description: At most 6000 characters.}
                blocked_by:
                  type: list
                  items: string
                  description: The keys of those that must be merged first.
                  default: []
      branches: {passed: is_large, failed: backlog_again, blocked: escalate}
    - id: backlog_again
      type: loop
      config: {maxRetries: 2}
      branches: {again: backlog, exhausted: escalate}
    - id: is_large
      type: condition
      config: {expression: "{{ size(nodes.backlog.output.data.tickets) > 0 }}"}
      branches: {yes: file, no: development, blocked: escalate}

    # A large ticket: file its parts, see each through a run of its own, then close it.
    - id: file
      type: action
      config:
        action: ticket.create
        tracker: {$ref: project.tracker}
        tickets: "{{ nodes.backlog.output.data.tickets }}"
      branches: {filed: parts, failed: backlog_again, blocked: escalate}
    - id: parts
      type: group
      config:
        ref: see_through
        forEach: "{{ nodes.file.output.tickets }}"
        limit: 4
        inputs: {ticket: "{{ item.id }}", name: "{{ item.name }}"}
      branches: {done: close_whole, failed: escalate, blocked: escalate}
    - id: close_whole
      type: action
      config:
        action: ticket.close
        tracker: {$ref: project.tracker}
        comment: "All of its sub-tickets are closed.\n\n{{ nodes.file.output.summary }}"
      branches: {blocked: escalate}

    # A small ticket, or one part of a large one.
    - id: development
      type: action
      config: {action: agent.invoke, card: implementer, repo: {$ref: project.repo}}
      branches: {passed: test, failed: retry, blocked: escalate}
    - id: test
      type: action
      config: {action: repo.test}
      branches: {passed: drift, failed: retry, blocked: escalate}
    - id: drift
      type: action
      config: {action: repo.drift}
      branches: {reported: qa, blocked: escalate}
    - id: qa
      type: action
      config: {action: agent.invoke, card: reviewer, repo: {$ref: project.repo}}
      branches: {passed: acceptance, failed: retry, blocked: escalate}
    - id: acceptance
      type: action
      config: {action: agent.invoke, card: acceptor, repo: {$ref: project.repo}}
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
      branches: {again: development, exhausted: escalate}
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

  groups:
    see_through:
      description: Run one sub-ticket until it is closed. Its run is held while a blocker is open.
      inputs: {ticket: string, name: string}
      steps:
        # Without `budgetUsd`, its run gets an equal share of what this one has left.
        - id: begin
          type: action
          config: {action: ticket.start, ticket: "{{ inputs.ticket }}"}
          branches: {started: wait, closed: end, blocked: escalate}
        - id: wait
          type: gate
          gateConfig:
            gateType: signal
            signalEventType: run.ended
            match: {run: "{{ nodes.begin.output.run }}"}
          branches: {received: is_closed, blocked: escalate}
        - id: is_closed
          type: condition
          config: {expression: "{{ nodes.wait.output.data.closed == true }}"}
          branches: {yes: end, no: ask, blocked: escalate}
        - id: ask
          type: gate
          gateConfig:
            gateType: approval
            prompt: "{{ inputs.name }} is still open, but its run ended. Approve to run it again."
          branches: {approved: once_more, rejected: escalate, blocked: escalate}
        - id: once_more
          type: loop
          config: {maxRetries: 5}
          branches: {again: begin, exhausted: escalate}
        - {id: escalate, type: gate, gateConfig: {gateType: escalation}}
