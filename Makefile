UV := scripts/uv
OLDEST_SDK := 0.24.0
PROVIDER := local
KUBERNETES := .tools/kubernetes
# More processes than the two cores that CI has, as many tests wait for a lease or a timeout.
PYTEST = pytest -n 3 --dist worksteal
# The tests start many processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo chat test setup lint test-oldest test-live test-helm manifest crash-matrix chaos bench traces stored openapi commands screenshots

demo: setup
	$(UV) run --locked sayso demo $(ARGS)

chat: setup
	$(UV) run --locked python examples/chat/start.py

test: setup tests/node/node_modules examples/typescript/node_modules
	$(UV) run --locked $(PYTEST) $(ARGS)

setup:
	@$(UV) sync --locked --quiet
	@scripts/ensure-postgres

# A real identity provider, axe-core and TypeScript. Without npm, the tests that need them are skipped.
%/node_modules: %/package-lock.json
	@if command -v npm >/dev/null; then cd $* && npm ci --silent && touch node_modules; fi

lint: setup
	$(UV) run --locked ruff check .
	$(UV) run --locked ruff format --check .
	$(UV) run --locked mypy
	$(UV) run --locked lint-imports

# The tests that drive the SDK, on its oldest supported version.
test-oldest: setup
	UV_PROJECT_ENVIRONMENT=.venv-oldest $(UV) sync --locked --quiet
	$(UV) pip install --quiet --python .venv-oldest openai-agents==$(OLDEST_SDK)
	.venv-oldest/bin/$(PYTEST) -m sdk $(ARGS)

# A real model: a small local one, or with PROVIDER=openai, OpenAI's, at your OPENAI_API_KEY's expense.
test-live: setup
	UV_PROJECT_ENVIRONMENT=.venv-live $(UV) sync --locked --quiet
	$(UV) pip install --quiet --python .venv-live 'openai-agents[litellm]' gguf huggingface-hub safetensors
	.venv-live/bin/pytest -s tests/live tests/integration/test_provider.py --provider $(PROVIDER) $(ARGS)

# The chart, against a real kube-apiserver on loopback. Its pods' commands run as processes.
test-helm: setup $(KUBERNETES)
	PATH=$(CURDIR)/$(KUBERNETES)/bin:$$PATH $(UV) run --locked pytest tests/helm $(ARGS)

$(KUBERNETES):
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --override-channels --channel conda-forge \
		kubernetes-helm kubernetes-server etcd

manifest: $(KUBERNETES)
	{ echo '# Made from deploy/helm by `make manifest`. See docs/how-to/kubernetes.md.'; \
		$(KUBERNETES)/bin/helm template sayso deploy/helm; } > deploy/kubernetes.yaml

# Every agent shape, killed at every step boundary, on both SDK versions.
crash-matrix:
	$(MAKE) test test-oldest ARGS="tests/long/test_crash_matrix.py --whole-matrix"

chaos:
	$(MAKE) test ARGS="tests/long/test_chaos.py --chaos-runs 10000 -n 0 -s"

bench: setup
	$(UV) run --locked --group bench python -m tests.bench $(ARGS)

# The committed trace suite is recorded on the oldest SDK, so that CI replays it across an upgrade.
traces:
	$(MAKE) test-oldest ARGS="tests/integration/test_trace_suite.py --record-traces -k test_recording"

# What a release stores, for the test that later ones open it: make stored RELEASE=COMMIT
stored:
	$(MAKE) test ARGS="tests/compatibility/record.py --release $(RELEASE)"

openapi:
	$(UV) run --locked python -c "from sayso.server import app, openapi; print(openapi.as_yaml(app.create_app()), end='')" > openapi.yaml

commands:
	$(UV) run --locked python -m tests.support.command_reference > docs/reference/commands.md

screenshots:
	$(MAKE) test ARGS="tests/browser/test_every_page.py --screenshots screenshots"
	cp screenshots/readme.png docs/inbox.png
