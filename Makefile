CARGO := .ci/cargo
PYTHON := target/python/bin
PYTHON_READY := target/python/.installed
NODE_READY := end2end/node_modules/.package-lock.json
CONTEXTFORGE_READY := target/contextforge/.installed
PROGRAMS_READY := target/programs/bin/mailpit
RELEASE := target/release/aihummer
BINARY := $(RELEASE)
KILLS := 1000
SEED := 1
WASM := -p aihummer-frontend --target wasm32-unknown-unknown --profile wasm-dev --target-dir target/wasm

.PHONY: run build dist test crash-test install-test lint bench reference compiler test-programs
.NOTPARALLEL:

# Unoptimised, so that a first run takes minutes and not half an hour. Deploy what `make build` gives.
run: compiler
	$(CARGO) run --locked --bin aihummer -- serve

build: $(RELEASE)

$(RELEASE): compiler
	$(CARGO) build --locked --release --bin aihummer

dist: $(RELEASE)
	.ci/dist $(RELEASE) target/dist

test: lint test-programs
	$(CARGO) test --locked
	.ci/with-postgres $(CARGO) test --locked --test front_door
	npm --prefix end2end test
	.ci/with-postgres npm --prefix end2end test -- story replicas
	.ci/try-installed "$$(.ci/dist target/debug/aihummer target/debug/dist)"

# make crash-test [KILLS=1000] [SEED=1] [BINARY=path]: that many on SQLite, and again on PostgreSQL.
CRASH_TEST = env GATEWAY_BINARY="$(abspath $(BINARY))" TEST_KILLS=$(KILLS) TEST_SEED=$(SEED) \
	$(CARGO) test --locked --test front_door faults::crash -- --nocapture
crash-test: $(filter $(RELEASE),$(BINARY)) test-programs
	$(CRASH_TEST)
	.ci/with-postgres $(CRASH_TEST)

# The main story, far from the checkout and with no network, on the archive and on what `cargo install` gives for HEAD.
install-test: $(RELEASE) test-programs
	.ci/try-installed "$$(.ci/dist $(RELEASE) target/dist)"
	$(CARGO) install --locked --force --root target/installed --git "file://$(CURDIR)" aihummer
	.ci/try-installed target/installed/bin/aihummer

lint: compiler $(NODE_READY) $(PYTHON_READY)
	.ci/install shellcheck:shellcheck lua-check:luacheck
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	$(CARGO) clippy --locked $(WASM) -- -D warnings
	npm --prefix end2end run lint
	$(PYTHON)/ruff check --no-cache end2end server/tests/front_door/mcp_sources
	$(PYTHON)/mypy --strict --cache-dir target/mypy --exclude node_modules end2end server/tests/front_door/mcp_sources
	shellcheck .ci/* end2end/support/*.sh
	luacheck -q end2end/bench/*.lua

# make bench [DATA=folder] [ONLY="section …"]
bench: build test-programs $(NODE_READY) $(PYTHON_READY) $(CONTEXTFORGE_READY)
	$(CARGO) build --locked --release --example bare_mcp
	.ci/install wrk:wrk
	GATEWAY_BINARY="$(CURDIR)/target/release/aihummer" npm --prefix end2end run -s bench -- --data="$(abspath $(DATA))" $(ONLY)

# Rewrites the manual's settings and tools pages from their declarations.
reference: compiler
	UPDATE_REFERENCE=1 $(CARGO) test --test front_door reference

compiler:
	.ci/install build-essential:cc

test-programs: $(PROGRAMS_READY) $(NODE_READY) $(PYTHON_READY)
	.ci/install chromium:chromium curl:curl nginx-light:/usr/sbin/nginx openssl:openssl searx:searx-run \
		'postgresql:/usr/lib/postgresql/*/bin/initdb' mariadb-server:/usr/sbin/mariadbd \
		dovecot-imapd:/usr/sbin/dovecot bubblewrap:bwrap espeak-ng:espeak-ng

# Debian has no mailpit, and the MCP conformance suite needs a newer Node.js than Debian's.
$(PROGRAMS_READY):
	@command -v micromamba >/dev/null || { echo "The tests need micromamba (https://mamba.readthedocs.io)." >&2; exit 1; }
	micromamba create -y -q -p "$(CURDIR)/target/programs" -c conda-forge mailpit nodejs=22

$(NODE_READY): end2end/package-lock.json
	.ci/install nodejs:node npm:npm
	npm --prefix end2end ci

$(PYTHON_READY): end2end/requirements.txt
	python3 -c 'import ensurepip' || .ci/install python3-venv:python3-venv
	python3 -m venv target/python
	$(PYTHON)/pip install -q -r $<
	touch $@

# Only the benchmark's peer. It needs an older MCP SDK than the tests do.
$(CONTEXTFORGE_READY): end2end/bench/peers/contextforge.txt | $(PYTHON_READY)
	python3 -m venv target/contextforge
	target/contextforge/bin/pip install -q -r $<
	touch $@
