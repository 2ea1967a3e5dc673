import os

from tests.support.agents import action, implement, workflow
from tests.support.team import Team
from tests.support.workflows import deploy, project_on, save
from tests.workflows.test_lifecycle import SECOND, SHIP

FORBID = 'forbid (principal, action == Action::"net.connect", resource);\n'
BUILD = workflow(implement(card="careful")).replace('"short"', '"build"')
LISTING = "build: [default]\nship:\n  default:\n  live: {budget_usd: 2.5}\n"
FILES = {
    "policies/network.cedar": f"// No network.\n{FORBID}",
    "policies/shell.cedar": FORBID.replace("net.connect", "shell.run"),
    "profiles/quick.yaml": "provider: openai\nmodel: m\nsecret_name: key\nsession_cap_usd: 0.1\n",
    "cards/careful.yaml": "# Ours.\nextends: house\nsystem_prompt: |\n  Take care.\n",
    "cards/house.yaml": "extends: implementer\nsystem_prompt: Follow the house style.\n",
    "cards/reviewer.yaml": "extends: reviewer\nsystem_prompt: Be brief.\n",
    "projects/app/workflows/build.yaml": BUILD,
    "projects/app/workflows/ship.yaml": "\ufeff" + SHIP.replace("\n", "\r\n"),
    "projects/app/deployments.yaml": LISTING,
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes().decode() for path in files}


def with_two_environments(team, repo):
    project = project_on(team, repo)
    team.post("environments", project=project["id"], name="live")
    default, live = (team.get("environments", name=n)["results"][0] for n in ("default", "live"))
    team.patch(f"environments/{live['id']}", repository=default["repository"], test_command="true")
    return project


def apply(team, files, **options):
    changes = team.post("folder/apply", files=files, **options)["changes"]
    return [f"{each['action']} {each['name']}" for each in changes]


def export(team, files=None):
    return team.post("folder/export", files=files or {})["files"]


def test_a_team_rehearses_applies_and_exports_its_folder(team, repo, tmp_path):
    project = with_two_environments(team, repo)
    save(team, project, SHIP.replace("name: ship", "name: by-hand"))
    encodings = {"cards/house.yaml": "utf-16", "profiles/quick.yaml": "utf-8-sig"}
    encodings |= {"policies/network.cedar": "utf-16", "policies/shell.cedar": "utf-8-sig"}
    windows = {n: FILES[n].replace("\n", "\r\n").encode(each) for n, each in encodings.items()}
    folder = write(tmp_path / "rensei", FILES | windows | {"README.md": "Ours.\n"})
    chain, before = team.chain(), export(team)

    rehearsed = team.cli("apply", folder, "--dry-run", "--json").json()
    assert (team.chain(), export(team)) == (chain, before)
    applied = team.post("folder/apply", files=FILES)

    assert rehearsed == applied | {"dry_run": True}
    assert [f"{each['action']} {each['name']}" for each in applied["changes"]] == [
        "save org",
        "save quick",
        *("save house", "save reviewer", "save careful"),
        *("save app/build", "save app/ship"),
        *("deploy app/build in default", "deploy app/ship in default", "deploy app/ship in live"),
    ]
    assert "+  Follow the house style." in applied["changes"][4]["diff"]
    chain = team.chain()
    assert team.cli("apply", folder).stdout.splitlines() == [
        "Not in the folder, and left alone: workflow app/by-hand",
        "Nothing to change.",
    ]
    assert team.chain() == chain

    assert team.cli("export", folder, "--json").json()["written"] == [
        "projects/app/workflows/by-hand.yaml",
        "projects/app/deployments.yaml",
    ]
    assert (folder / "README.md").exists()
    exported = export(team)
    assert exported["cards/careful.yaml"] == (
        "name: careful\nextends: house\nsystem_prompt: Take care.\n"
    )
    for name in ("projects/app/workflows/ship.yaml", "policies/shell.cedar"):
        assert exported[name] == FILES[name]

    edited = FILES | {
        "cards/house.yaml": "extends: implementer\nsystem_prompt: Follow the new style.\n",
        "projects/app/deployments.yaml": "ship: [default]\n",
    }
    assert apply(team, edited) == ["save house", "save careful", "withdraw app/ship in live"]


def test_an_export_changes_nothing_here_and_gives_the_same_export_elsewhere(team, repo, tmp_path):
    project = with_two_environments(team, repo)
    deploy(team, project, SHIP, environment="live", budget_usd="0.000001")
    deployment = deploy(team, project, SECOND)
    for name in ("../../../../out", "Out", "yes"):
        save(team, project, SHIP.replace("name: ship", f"name: '{name}'"))
    team.post("secrets", name="key", value="the-key-itself")
    team.post("profiles", name="../a:b/c", provider="openai", model="4.10", secret_name="key")
    odd = "Odd:\r\n\t# text \x1b \x85 \u2028 😀 {{ x }} \n\nend"
    skill = {"kind": "skill", "name": "no", "instructions": "  Indented.\n\n"}
    parent = team.post("cards", name="parent", work_type="qa", system_prompt=odd, plugins=[skill])
    team.post("cards", name="child", extends=parent["id"], system_prompt="More.")
    team.post("cards", name="parent", work_type="qa", system_prompt="Since changed.")
    team.post("policies", text=f"{FORBID}\n// policies/z.cedar\n\n// policies/a.cedar\n")
    folder = write(tmp_path / "deep/rensei", {"profiles/a-b-c.yaml": "name: another\n"})

    team.cli("export", folder)
    assert contents(folder).pop("profiles/a-b-c.yaml") == "name: another\n"
    (folder / "profiles/a-b-c.yaml").unlink()
    files = contents(folder)

    assert os.listdir(folder.parent) == ["rensei"]
    assert files["projects/app/workflows/ship@live.yaml"] == SHIP
    assert "the-key-itself" not in str(files)
    assert apply(team, files) == []
    fresh = Team.in_a_new_org(team.stack)
    with_two_environments(fresh, repo)
    apply(fresh, files)
    assert export(fresh) == export(team)

    team.post("deployments", workflow=deployment["workflow"], environment="live")
    removed = team.cli("export", folder, "--json").json()["removed"]
    assert removed == ["projects/app/workflows/ship@live.yaml"]
    assert apply(team, contents(folder)) == []

    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/cards").symlink_to(tmp_path / "deep")
    assert "leads out of" in team.cli("export", tmp_path / "linked").complaint
    assert os.listdir(folder.parent) == ["rensei"]
    team.post("cards", name="leaky", work_type="qa", system_prompt="Use the-key-itself.")
    assert "cards/leaky.yaml" in team.refusal("folder/export")["message"]


def test_every_mistake_is_reported_at_once_and_nothing_is_changed(team, repo, tmp_path):
    with_two_environments(team, repo)
    team.post("secrets", name="key", value="the-key-itself")
    lost = workflow(implement(card="nobody"), action("test", "repo.test"))
    folder = write(
        tmp_path / "rensei",
        FILES
        | {
            "policies/shell.cedar": f'{FORBID}// A ";"\n  forbid (principal);\n{FORBID}permit;',
            "profiles/quick.yaml": "provider: openai\nmodle: m\nauth_mode: apikey\n",
            "cards/house.yaml": "extends: implementer\ntools: [read, fly]\n",
            "cards/a.yaml": "extends: b\n",
            "cards/b.yaml": "extends: a\n",
            "cards/leaky.yaml": "work_type: qa\nsystem_prompt: Use the-key-itself.\n",
            "cards/twin.yaml": "name: reviewer\n",
            "projects/app/workflows/lost.yaml": lost,
            "projects/app/workflows/ship.yaml": SHIP.replace("repo.test", "repo.tst"),
            "projects/app/deployments.yaml": "build: [default, liv]\nshort: [live]\nshipp: []\n",
            "projects/ap/deployments.yaml": "",
            "workflows/ship.yaml": SHIP,
        },
    )
    chain = team.chain()

    refused = team.cli("apply", "rensei", "--json", cwd=folder.parent)

    assert [tuple(each.values())[:4] for each in refused.json()["mistakes"]] == [
        ("cards/a.yaml", 1, 10, "endless_cycle"),
        ("cards/b.yaml", 1, 10, "endless_cycle"),
        ("cards/house.yaml", 2, 8, "invalid_value"),
        ("cards/leaky.yaml", 2, 20, "holds_a_secret"),
        ("cards/twin.yaml", 1, 1, "duplicate_name"),
        ("policies/shell.cedar", 3, 3, "bad_policy"),
        ("policies/shell.cedar", 5, 1, "bad_policy"),
        ("profiles/quick.yaml", 2, 1, "unknown_key"),
        ("profiles/quick.yaml", 3, 12, "invalid_value"),
        ("projects/ap/deployments.yaml", 1, 1, "not_found"),
        ("projects/app/deployments.yaml", 1, 18, "unknown_environment"),
        ("projects/app/deployments.yaml", 3, 1, "unknown_workflow"),
        ("projects/app/workflows/lost.yaml", 1, lost.index('"nobody"') + 1, "unknown_card"),
        ("projects/app/workflows/ship.yaml", 13, 24, "unknown_verb"),
        ("workflows/ship.yaml", 1, 1, "misplaced"),
    ]
    assert (
        "rensei/profiles/quick.yaml:2:1: `modle` is no key here. Did you mean `model`?\n"
        "    modle: m\n    ^\n"
    ) in refused.stderr
    assert "the-key-itself" not in refused.stderr + refused.stdout
    assert (refused.returncode, team.chain(), export(team)) == (1, chain, {})
    many = {f"cards/{n}.yaml": "" for n in range(501)}
    assert "at most 500 files" in team.refusal("folder/apply", files=many)["message"]


def test_each_change_takes_the_role_that_it_takes_in_the_api(team, repo):
    project = with_two_environments(team, repo)
    apply(team, FILES)
    admin, member = (team.colleague(project=project["id"], role=r) for r in ("admin", "member"))
    shipped = FILES | {"projects/app/workflows/ship.yaml": SECOND}
    carded = shipped | {"cards/reviewer.yaml": "extends: reviewer\n"}
    elsewhere = FILES | {"profiles/own.yaml": "provider: local\nmodel: m\nauth_mode: none\n"}
    elsewhere["profiles/own.yaml"] += "base_url: https://models.example\n"

    def codes(person, files, **options):
        mistakes = person.refusal("folder/apply", files=files, **options)["mistakes"]
        return [each["code"] for each in mistakes]

    chain = team.chain()
    assert codes(admin, carded, dry_run=True) == ["org_admin_required"]
    assert team.chain() == chain
    assert codes(admin, carded) == ["org_admin_required"]
    assert len(team.chain()) == len(chain) + 1
    assert codes(member, shipped) == ["role_required"]
    assert codes(team.colleague(org_role="admin"), elsewhere) == ["operator_required"]
    assert apply(admin, shipped) == [
        "save app/ship",
        "deploy app/ship in default",
        "deploy app/ship in live",
    ]
    assert not any(name.startswith("projects/") for name in export(team.colleague()))


def test_an_export_takes_away_the_file_of_rules_that_were_revoked(team):
    files = {"policies/open.cedar": "permit (principal, action, resource);\n"}
    apply(team, files)
    team.post("policies", text="// Nothing more is allowed.\n")
    unapplied = {"policies/draft.cedar": "forbid (principal, action, resource);\n"}

    exported = team.post("folder/export", files=files | unapplied)

    assert (exported["obsolete"], exported["left_alone"]) == ([*files], [*unapplied])
