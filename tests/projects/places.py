class Place:
    """A repository, and the environment that binds it."""

    def __init__(self, team, repo):
        self.team, self.repo = team, repo
        self.project = team.post("projects", name="App")
        bound = team.post("repositories", project=self.project["id"], location=str(repo))
        [environment] = team.get("environments", project=self.project["slug"])["results"]
        self.path = f"environments/{environment['id']}"
        self.declare(repository=bound["id"])

    def declare(self, **fields):
        return self.team.patch(self.path, **fields)

    def run(self, **order):
        return self.team.run(self.repo, **order)


def said_in(run, node=None):
    return "".join(each["text"] for each in run.activity(node))
