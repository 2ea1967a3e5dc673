"""One workflow with every type of node, for tests to spoil and to save in other ways."""

SAMPLE = """\
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: release}
requires:
  - plugin: rensei@1
triggers:
  - {id: asked, kind: manual, config: {inputs: {size: integer, regions: {type: list, items: string}}}}
  - {id: nightly, kind: cron, config: {schedule: "0 2 * * *", timezone: Asia/Tokyo}}
spec:
  steps:
    - {id: start, type: trigger, config: {triggerId: asked}, next: [big]}
    - {id: night, type: trigger, config: {triggerId: nightly}, next: [implement]}
    - id: big
      type: condition
      config: {expression: "{{ trigger.data.size > 3 }}"}
      branches: {yes: ask, no: implement}
    - id: ask
      type: gate
      gateConfig: {gateType: approval, quorum: 2, timeoutMs: 60000, onTimeout: "branch:tell"}
      next: [implement]
    - id: implement
      type: action
      config: {action: "rensei@1:agent.invoke", card: implementer, repo: {$ref: project.repo}}
      next: [test, lint]
    - id: test
      type: action
      config: {action: repo.test, commit: "{{ nodes.implement.output.head_sha }}"}
      branches: {passed: both, failed: retry}
    - {id: lint, type: action, config: {action: repo.run, command: make lint}, next: [both]}
    - {id: both, type: gate, gateConfig: {gateType: join}, next: [how]}
    - {id: retry, type: loop, config: {maxRetries: 2}, branches: {again: implement}}
    - id: how
      type: condition
      config: {mode: switch, expression: nodes.lint.output.outcome, cases: [passed]}
      branches: {passed: ship, default: fail}
    - id: ship
      type: group
      config: {ref: greet, forEach: [eu, us], inputs: {region: "{{ item }}"}}
    - {id: tell, type: action, config: {action: ticket.comment, comment: "Ω: nobody answered ✓"}}
  groups:
    greet:
      inputs: {region: string}
      outputs: {said: {type: string, value: "{{ nodes.words.output.text }}"}}
      steps:
        - {id: words, type: action, config: {action: data.set, values: {text: "Hi {{ inputs.region }}"}}}
"""  # noqa: E501
