PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Without its bytecode, each of pytest's workers would compile every test file again.
unexport PYTHONDONTWRITEBYTECODE

HARNESSES := opencode claude codex pi antigravity

.PHONY: demo test stacks swarms console security integrations harnesses harness-programs
.PHONY: lint bench install lock

demo: $(READY)  ## Take one ticket through a sample repository
	@$(BIN)/rensei demo $(ARGS)

test: $(READY)  ## Run the tests, on servers that they start
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder \
		-m "not (harnesses or integrations or swarms or console or security or stacks)" $(ARGS)

stacks: $(READY)  ## Test installing, starting, killing and upgrading whole stacks
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder \
		-m "stacks and not (harnesses or integrations)" $(ARGS)

swarms: $(READY)  ## Test children, pods, agents' tools, the mailbox, MCP and A2A
	$(BIN)/pytest -n 3 --dist loadfile -m "swarms and not harnesses" $(ARGS)

console: $(READY)  ## Test pages, the admin and terminals, in Chromium at three sizes
	$(BIN)/pytest -n 2 --dist loadfile -m "console and not harnesses" $(ARGS)

security: $(READY)  ## Test the chain, policy and keys, and every route as each org and role
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder \
		-m "security and not harnesses and not integrations and not console" $(ARGS)

integrations: $(READY)  ## Test on stand-ins for the hosted services, with their published specs
	$(BIN)/pytest -n 3 --dist worksteal -m integrations $(ARGS)

harness-programs: $(READY)  ## Install the five outside harnesses (1.5 GB)
	echo $(HARNESSES) | xargs -n 1 -P 2 $(BIN)/rensei harness install

harnesses: harness-programs  ## Check each of them, and test on them
	echo $(HARNESSES) | xargs -n 1 -P 2 $(BIN)/rensei harness check
	$(BIN)/pytest -n 2 --dist worksteal -m harnesses $(ARGS)

lint: $(READY)  ## Check style, types, layers and migrations
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

bench: $(READY)  ## Run one benchmark beside its baseline: make bench NAME=ticket
	@test -f "benchmarks/$(NAME).py" || { echo "Name a file in benchmarks/: NAME=ticket"; exit 2; }
	@$(BIN)/python -m benchmarks.$(NAME)

install: $(READY)  ## Put the rensei command in .venv/bin

lock: $(READY)  ## Pin pyproject.toml's dependencies, by version and hash, in requirements.txt
	$(BIN)/uv export --quiet --no-emit-project --no-header --no-annotate -o requirements.txt

$(READY): pyproject.toml requirements.txt
	@PYTHON=$(PYTHON) sh scripts/install.sh
	@touch $@
