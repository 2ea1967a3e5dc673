"""The repository: its git, its default branch's rules, and the checks on its commits."""

from dataclasses import dataclass, field

from tests.integrations.github.issues import Issues
from tests.integrations.github.server import APPS, REPO, refuse, stamp
from tests.integrations.standins import Reply, route
from tests.support.repos import Repo

METHODS = ("merge", "squash", "rebase")


@dataclass
class Rules:
    checks: dict = field(default_factory=dict)
    """Each name, with the id of the App that must report it, or None."""
    approvals: int = 0
    code_owner: str = None
    """A login, or `acme/team`."""
    dismisses_stale: bool = False
    signed: bool = False
    linear: bool = False
    queue: bool = False
    methods: tuple = METHODS


class Branches(Issues):
    def __init__(self, folder, *, classic=False, **options):
        """With `classic`, the rules are a branch protection rule and not a ruleset."""
        self.repo = Repo(folder / "acme" / "app", branch="trunk").make_bare()
        self.rules, self.is_classic = Rules(), classic
        self.methods = METHODS
        self.is_on_free_plan = False
        self.runs, self.statuses, self.logs = [], [], {}
        super().__init__(folder, **options)

    def require_check(self, name="tests", *, app=None):
        self.rules.checks[name] = APPS.get(app)

    def require_approvals(self, count, *, code_owner=None):
        self.rules.approvals, self.rules.code_owner = count, code_owner

    def require_signed_commits(self):
        self.rules.signed = True

    def dismiss_stale_approvals(self):
        self.rules.dismisses_stale = True

    def allow_only(self, method):
        self.methods = (method,)

    def use_merge_queue(self):
        self.rules.queue = True

    def report_check(
        self, sha, *, passed, log="", name="tests", app="github-actions", result=None, suite=None
    ):
        """`passed=None` starts it."""
        with self.lock:
            number, is_done = next(self.ids), passed is not None
            is_job = app == "github-actions"
            run = self.make(
                "check-run",
                id=number,
                name=name,
                check_suite={"id": suite or 1},
                head_sha=sha,
                app=self.app(app),
                status="completed" if is_done else "in_progress",
                conclusion=result or {True: "success", False: "failure"}.get(passed),
                html_url=f"{self.url}/{self.repository}/runs/{number}",
                output={"annotations_count": 1} if is_job else {"title": name, "text": log},
            )
            self.runs.append(run)
            if is_job:
                self.logs[number] = log
            action = "completed" if is_done else "created"
            self.announce("check_run", f"{app}[bot]", action=action, check_run=run)

    def report_status(self, sha, state, *, name="tests", by="jenkins", description=None):
        with self.lock:
            told = {"context": name, "state": state, "description": description}
            status = self.make("status", id=next(self.ids), creator=self.user(by), **told)
            self.statuses.append((sha, status))
            self.announce("status", by, sha=sha, **told)

    def unpassed_checks(self, sha):
        def has_passed(name, app_id):
            runs = [it for it in self.runs if (it["head_sha"], it["name"]) == (sha, name)]
            told = [it for at, it in self.statuses if (at, it["context"]) == (sha, name)]
            results = [it["conclusion"] for it in runs if app_id in (None, it["app"]["id"])][-1:]
            results += [each["state"] for each in told[-1:]]
            return results and {*results} <= {"success", "neutral", "skipped"}

        return [name for name, app in self.rules.checks.items() if not has_passed(name, app)]

    def repository_json(self, shape="repository"):
        return self.make(
            shape,
            name="app",
            full_name=self.repository,
            owner=self.user("acme"),
            private=True,
            default_branch=self.repo.branch,
            clone_url=f"{self.url}/{self.repository}.git",
            permissions={"push": not self.is_app, "pull": not self.is_app},
            allow_merge_commit="merge" in self.methods,
            allow_squash_merge="squash" in self.methods,
            allow_rebase_merge="rebase" in self.methods,
        )

    @route("GET", REPO)
    def get_repository(self, call):
        return self.repository_json("full-repository")

    @route("GET", "/user/repos")
    def list_own_repositories(self, call):
        self.get_viewer(call)
        return self.page(call, [self.repository_json()])

    @route("GET", "/installation/repositories")
    def list_installed_repositories(self, call):
        if not self.is_app:
            raise refuse(403, "You must authenticate with an installation access token")
        return self.page(call, [self.repository_json()], under="repositories")

    def is_protected(self, branch):
        return self.is_classic and branch == self.repo.branch and self.rules != Rules()

    @route("GET", f"{REPO}/branches/([^/]+)")
    def get_branch(self, call, branch):
        if branch not in self.repo.branches():
            raise refuse(404, "Branch not found")
        enabled = self.is_protected(branch)
        named = self.rules.checks if enabled else {}
        checks = [{"context": name, "app_id": app_id} for name, app_id in named.items()]
        required = {"contexts": list(named), "checks": checks}
        return self.make(
            "branch-with-protection",
            name=branch,
            protected=self.rules != Rules(),
            protection={"enabled": enabled, "required_status_checks": required},
        )

    @route("GET", f"{REPO}/rules/branches/([^/]+)")
    def list_rules(self, call, branch):
        if self.is_on_free_plan:
            raise refuse(
                403, "Upgrade to GitHub Pro or make this repository public to enable this feature."
            )
        applies = branch == self.repo.branch and not self.is_classic
        return self.page(call, list(self._ruleset()) if applies else [])

    def _ruleset(self):
        def rule(kind, **parameters):
            given = {"parameters": parameters} if parameters else {}
            return self.make(f"repository-rule-{kind}", **given) | {"ruleset_id": 1}

        rules = self.rules
        if rules.checks:
            checks = [
                {"context": name} | ({"integration_id": app_id} if app_id else {})
                for name, app_id in rules.checks.items()
            ]
            yield rule("required-status-checks", required_status_checks=checks)
        if rules.approvals or rules.code_owner or rules.dismisses_stale or rules.methods != METHODS:
            yield rule(
                "pull-request",
                required_approving_review_count=rules.approvals,
                require_code_owner_review=bool(rules.code_owner),
                dismiss_stale_reviews_on_push=rules.dismisses_stale,
                allowed_merge_methods=list(rules.methods),
            )
        if rules.signed:
            yield rule("required-signatures")
        if rules.linear:
            yield rule("required-linear-history")
        if rules.queue:
            yield rule("merge-queue", merge_method="MERGE", check_response_timeout_minutes=60)

    @route("GET", f"{REPO}/commits/([^/]+)/check-runs")
    def list_runs(self, call, sha):
        """An attempt may be in a suite of its own, so `filter=latest` may drop none."""
        runs = [each for each in self.runs if each["head_sha"] == sha]
        return self.page(call, runs[::-1], under="check_runs")

    @route("GET", f"{REPO}/commits/([^/]+)/statuses")
    def list_statuses(self, call, sha):
        return self.page(call, [status for at, status in reversed(self.statuses) if at == sha])

    @route("GET", rf"{REPO}/check-runs/(\d+)")
    def get_run(self, call, number):
        return next(each for each in self.runs if each["id"] == int(number))

    @route("GET", rf"{REPO}/check-runs/(\d+)/annotations")
    def list_annotations(self, call, number):
        said = "Process completed with exit code 1."
        return [self.make("check-annotation", path=".github", start_line=9, message=said)]

    @route("GET", rf"{REPO}/actions/jobs/(\d+)/logs")
    def find_log(self, call, number):
        if int(number) not in self.logs:
            raise refuse(404, "Not Found")
        elsewhere = self.url.replace("127.0.0.1", "localhost")
        return Reply(None, 302, {"Location": f"{elsewhere}/storage/{number}?sig=abc"})

    @route("GET", r"/storage/(\d+)")
    def download_log(self, call, number):
        if "authorization" in call.headers:
            self.violations.append("The credential was sent to the host that stores logs.")
        ending = ["##[error]Process completed with exit code 1.", "Post job cleanup."]
        lines = [*self.logs[int(number)].splitlines(), *ending]
        return Reply("".join(f"{stamp()[:-1]}.0000000Z {line}\n" for line in lines).encode())
