"""Named sets of tools, by role. `finish` goes without saying, and is in none of them."""

from collections.abc import Sequence

from django.db import models

from apps.core.agent_tools import agent_tools
from apps.runner.protocol import shares_a_tree
from apps.runner.tools.names import with_equivalents
from apps.runner.tools.registry import READING_TOOLS, WORK_TREE_TOOLS


class ToolProfile(models.TextChoices):
    CORE = "core"
    EXPLORER = "explorer"
    CODER = "coder"
    COLLABORATIVE_CODER = "collaborative_coder"
    TESTER = "tester"
    REVIEWER = "reviewer"
    ARCHITECT = "architect"
    POD_LEAD = "pod_lead"
    FULL = "full"


_CORE = "read_file grep_search glob_files get_file_symbols get_repo_map"
_CODING = f"""{_CORE} read_entity find_references edit_file write_file edit_entity revert_changes
    run_command run_tests submit_plan advance_phase"""
_CODER = f"{_CODING} find_definition git_diff delete_file"
_COLLABORATIVE_CODER = f"""{_CODING} declare_intent complete_intent wait_for_creation
    check_entity_conflicts get_my_claims renew_claims spawn_subtask
    forum_post forum_read forum_vote request_work_mode review_edit ask_oracle"""
_REVIEWER = f"""{_CORE} read_entity find_references git_diff git_log changed_entities run_tests
    review_edit"""
_SWARM = """dispatch_child watch_session replay_session cancel_session get_session_receipt
    steer_child a2a_list_agents a2a_send_message a2a_inbox a2a_complete_task"""
_SPARSE = "read search edit write run revert_changes submit_plan advance_phase finish"
_SPARSE_IN_A_POD = "read_entity edit_entity declare_intent complete_intent wait_for_creation"

_TOOLS: dict[str, str] = {
    ToolProfile.CORE: _CORE,
    ToolProfile.EXPLORER: f"""{_CORE} read_entity find_definition find_references get_imports
        get_dependents git_log git_blame""",
    ToolProfile.CODER: _CODER,
    ToolProfile.COLLABORATIVE_CODER: _COLLABORATIVE_CODER,
    ToolProfile.TESTER: f"{_CORE} read_entity find_tests git_diff run_command run_tests",
    ToolProfile.REVIEWER: _REVIEWER,
    ToolProfile.ARCHITECT: f"{' '.join(READING_TOOLS)} forum_post forum_read recall_precedents",
    ToolProfile.POD_LEAD: f"""{_CODER} {_COLLABORATIVE_CODER} {_REVIEWER} {_SWARM}
        get_world_state recall_precedents""",
}


def tools_in(profile: str) -> list[str]:
    if profile == ToolProfile.FULL:
        named = [*WORK_TREE_TOOLS, *" ".join(_TOOLS.values()).split(), *agent_tools]
    else:
        named = _TOOLS[profile].split() if profile else []
    return [name for name in dict.fromkeys(named) if name != "finish"]


def sparse_among(tools: Sequence[str]) -> list[str]:
    """Those that a sparse card keeps."""
    kept = f"{_SPARSE} {_SPARSE_IN_A_POD}" if shares_a_tree(tools) else _SPARSE
    return [name for name in tools if name in with_equivalents(kept.split())]
