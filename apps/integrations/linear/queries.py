"""Every document that we send. Values travel as variables, never as part of one.

A list called `name` takes `$nameAfter`, and `$nameDone` if it shares a document with others:
see `LinearClient.gather`. No document uses a field that Linear marks as internal.
"""

_PAGE = "pageInfo { hasNextPage endCursor }"
_USER = "{ id displayName }"
_BRIEF = "id identifier title archivedAt state { type }"
_TOUCHED = "{ id updatedAt priority team { id } }"
_STATES = f"states(first: 50, after: $statesAfter) {{ nodes {{ id name type position }} {_PAGE} }}"

VIEWER = """
query Viewer { viewer { id displayName supportsAgentSessions organization { name } } }
"""

TEAMS = f"""
query Teams($teamsAfter: String) {{
  teams(first: 50, after: $teamsAfter) {{ nodes {{ id key name }} {_PAGE} }}
}}
"""

TEAM_STATES = f"""
query TeamStates($id: String!, $statesAfter: String) {{ team(id: $id) {{ {_STATES} }} }}
"""

USER = f"""
query User($filter: UserFilter!) {{ users(first: 1, filter: $filter) {{ nodes {_USER} }} }}
"""

ISSUE = f"""
query Issue(
  $id: String!
  $labelsAfter: String, $labelsDone: Boolean! = false
  $childrenAfter: String, $childrenDone: Boolean! = false
  $inverseRelationsAfter: String, $inverseRelationsDone: Boolean! = false
  $historyAfter: String, $historyDone: Boolean! = false
  $commentsAfter: String, $commentsDone: Boolean! = false
) {{
  viewer {{ id displayName app supportsAgentSessions }}
  issue(id: $id) {{
    {_BRIEF} url description priority trashed createdAt updatedAt
    team {{ id }} creator {_USER} assignee {{ id }} delegate {{ id }}
    labels(first: 20, after: $labelsAfter) @skip(if: $labelsDone) {{
      nodes {{ id name }} {_PAGE}
    }}
    children(first: 20, after: $childrenAfter) @skip(if: $childrenDone) {{
      nodes {{ {_BRIEF} }} {_PAGE}
    }}
    inverseRelations(first: 20, after: $inverseRelationsAfter) @skip(if: $inverseRelationsDone) {{
      nodes {{ type issue {{ {_BRIEF} }} }} {_PAGE}
    }}
    history(first: 50, after: $historyAfter) @skip(if: $historyDone) {{
      nodes {{
        id createdAt addedLabelIds updatedDescription toAssigneeId
        toDelegate {{ id }} actor {_USER}
      }}
      {_PAGE}
    }}
    comments(first: 50, after: $commentsAfter) @skip(if: $commentsDone) {{
      nodes {{
        id createdAt body parentId user {_USER}
        agentSession {{
          id createdAt dismissedAt appUser {{ id }} creator {_USER} sourceComment {{ id }}
        }}
      }}
      {_PAGE}
    }}
  }}
}}
"""

PROMPTS = f"""
query Prompts($sessions: [String!]!, $promptsAfter: String) {{
  prompts: agentActivities(
    first: 20
    after: $promptsAfter
    filter: {{ agentSessionId: {{ in: $sessions }}, type: {{ eq: "prompt" }} }}
  ) {{
    nodes {{
      id createdAt signal user {_USER} agentSession {{ id }} sourceComment {{ id }}
      content {{ ... on AgentActivityPromptContent {{ body }} }}
    }}
    {_PAGE}
  }}
}}
"""

CHANGES = f"""
query Changes(
  $issues: IssueFilter!, $issuesAfter: String, $issuesDone: Boolean! = false
  $comments: CommentFilter, $commentsAfter: String, $commentsDone: Boolean! = false
  $prompts: AgentActivityFilter, $promptsAfter: String, $promptsDone: Boolean! = false
  $archived: Boolean!
) {{
  issues(first: 50, after: $issuesAfter, filter: $issues, includeArchived: $archived)
  @skip(if: $issuesDone) {{
    nodes {_TOUCHED} {_PAGE}
  }}
  comments(first: 50, after: $commentsAfter, filter: $comments) @skip(if: $commentsDone) {{
    nodes {{ updatedAt issue {_TOUCHED} }} {_PAGE}
  }}
  prompts: agentActivities(first: 20, after: $promptsAfter, filter: $prompts)
  @skip(if: $promptsDone) {{
    nodes {{ updatedAt agentSession {{ appUser {{ id }} issue {_TOUCHED} }} }} {_PAGE}
  }}
}}
"""

ISSUE_STATE = f"""
query IssueState($id: String!, $statesAfter: String) {{
  issue(id: $id) {{ archivedAt state {{ id name type position }} team {{ {_STATES} }} }}
}}
"""

SESSION_BEGUN = """
query SessionBegun($id: String!) { agentSession(id: $id) { activities(first: 1) { nodes { id } } } }
"""

UPDATE_ISSUE = """
mutation UpdateIssue($id: String!, $input: IssueUpdateInput!) {
  issueUpdate(id: $id, input: $input) { success }
}
"""

CREATE_COMMENT = """
mutation CreateComment($input: CommentCreateInput!) { commentCreate(input: $input) { success } }
"""

CREATE_ACTIVITY = """
mutation CreateActivity($input: AgentActivityCreateInput!) {
  agentActivityCreate(input: $input) { success }
}
"""

CREATE_SESSION = """
mutation CreateSession($input: AgentSessionCreateOnIssue!) {
  agentSessionCreateOnIssue(input: $input) { success agentSession { id } }
}
"""

UPDATE_SESSION = """
mutation UpdateSession($id: String!, $input: AgentSessionUpdateInput!) {
  agentSessionUpdate(id: $id, input: $input) { success }
}
"""

CREATE_ISSUE = """
mutation CreateIssue($input: IssueCreateInput!) { issueCreate(input: $input) { success } }
"""

CREATE_RELATION = """
mutation CreateRelation($input: IssueRelationCreateInput!) {
  issueRelationCreate(input: $input) { success }
}
"""
