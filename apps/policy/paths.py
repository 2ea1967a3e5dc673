"""Which files hold secrets or configure CI, and which commands reach for them. Only names tell."""

import posixpath
import re
from collections.abc import Iterable

from apps.policy.shell import Simple

_SECRET = re.compile(
    r"""(?:^|/)(?:
        \.env(?:[._-][^/]+)? | \.netrc | \.pgpass | \.pypirc | \.git-credentials
        | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)? | credentials\.json
        | (?:master|private|server|tls)\.key | [^/]*(?<!public)(?<!pub)(?<!public[_-])key\.pem
        | [^/]+\.(?:p12|pfx|jks|tfstate)
        | \.ssh(?:/.*)? | \.aws/credentials | \.kube/config | \.docker/config\.json
    )\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_TEMPLATE = re.compile(
    r"(?:[._-](?:example|sample|template|tmpl|dist|defaults|pub)|(?:^|/)\.env\.test)\Z", re.I
)
_CI = r"""(?:
    \.(?:github|gitea|forgejo)(?:/(?:workflows|actions)(?:/.*)?)?
    | \.(?:circleci|buildkite|woodpecker|gitlab/ci)(?:/.*)?
    | (?:\.gitlab-ci|\.travis|\.drone|\.woodpecker|(?:azure|bitbucket)-pipelines|cloudbuild)\.ya?ml
    | Jenkinsfile
)\Z"""
_CI_FROM_THE_ROOT = re.compile(_CI, re.VERBOSE | re.IGNORECASE | re.DOTALL)
_CI_ANYWHERE = re.compile(f"(?:^|/){_CI}", _CI_FROM_THE_ROOT.flags)
_LONGEST_PATH = 4096

_OPEN_NOTHING = {"[", "basename", "dirname", "echo", "ls", "printf", "stat", "test"}
_ONLY_READ = {"actionlint", "cat", "cmp", "diff", "file", "grep", "head", "less", "nl", "rg"}
_ONLY_READ |= {"cd", "du", "jq", "pushd", "tail", "wc", "yamllint", *_OPEN_NOTHING}
_GIT_OPENS_NOTHING = {"check-ignore", "ls-files", "ls-tree", "status"}
_GIT_ONLY_READS = {"add", "blame", "commit", "diff", "grep", "log", "show", *_GIT_OPENS_NOTHING}
_WRITE_WITH = {
    "find": "-delete|-exec|-ok|-fprint",
    "sed": r"-\w*i|--in-place",
    "tree": r"-\w*o",
    "yq": r"-\w*i|--in-?place",
}
_GIT_OPTIONS_WITH_A_VALUE = {"-C", "-c", "--config-env", "--git-dir", "--namespace", "--work-tree"}


def is_secret(path: str) -> bool:
    return bool(_SECRET.search(path := path[-_LONGEST_PATH:])) and not _TEMPLATE.search(path)


def is_ci(path: str) -> bool:
    """`path` is relative to the work tree."""
    return bool(_CI_FROM_THE_ROOT.match(path))


def subcommand_of(command: Simple) -> str:
    """The first argument that is no option, nor the value of one of git's."""
    words = iter(command.arguments)
    for word in words:
        if not word.startswith("-"):
            return word
        if command.program == "git" and word in _GIT_OPTIONS_WITH_A_VALUE:
            next(words, None)
    return ""


def any_is_secret(words: Iterable[str]) -> bool:
    return any(map(is_secret, _paths_in(words)))


def any_is_ci(words: Iterable[str]) -> bool:
    """A command's folder is not known, so its paths count at any depth."""
    return any(map(_CI_ANYWHERE.search, _paths_in(words)))


def names_a_secret(command: Simple) -> bool:
    is_harmless = command.program in _OPEN_NOTHING or _is_git(command, _GIT_OPENS_NOTHING)
    return not (is_harmless or _only_removes(command)) and any_is_secret(command.arguments)


def may_change_ci(command: Simple) -> bool:
    return not _only_reads(command) and any_is_ci(command.arguments)


def _only_removes(command: Simple) -> bool:
    """With `--pathspec-from-file`, git reads the file and quotes it in an error."""
    reads_a_list = any(word.startswith("--pathspec") for word in command.arguments)
    return command.program == "rm" or (_is_git(command, {"rm"}) and not reads_a_list)


def _only_reads(command: Simple) -> bool:
    if option := _WRITE_WITH.get(command.program):
        return not any(re.match(option, word) for word in command.arguments)
    return command.program in _ONLY_READ or _is_git(command, _GIT_ONLY_READS)


def _is_git(command: Simple, subcommands: set[str]) -> bool:
    return command.program == "git" and subcommand_of(command) in subcommands


def _paths_in(words: Iterable[str]) -> list[str]:
    """A path may follow a prefix, as in `--env-file=.env`, `HEAD:.env` and `@.env`."""
    named = (word for word in words if not word.startswith(("--exclude", "--ignore", "!", ":!")))
    return [posixpath.normpath(re.split("[=:@]", word)[-1]) for word in named]
