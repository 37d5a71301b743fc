# The scripts in hack/ do the work, and each names its settings at its top.
.DEFAULT_GOAL := help
.PHONY: help demo check test test-long lint macos semver model mutants soak mixed-soak packages installs bench limits e2e generate tools image push

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' Makefile | awk -F '|' '{printf "  make %-10s %s\n", $$1, $$2}'

demo: ## Show dlock on a private control plane; KEEP=1 keeps it
	@hack/demo.sh $(if $(KEEP),--keep)

check: lint ## The quick loop: format, lint, unit tests, scenarios and a short run of the model
	cargo test --locked --workspace --lib

test: ## Run the linters, each language's tests, and every feature on a real API server; KUBERNETES_VERSION=1.32.3 picks a release
	hack/test.sh short

test-long: ## Test upgrades, short soaks, a cluster under strain, logins, the clients' habitats, and other projects' lock libraries
	hack/test.sh long

lint: ## Run only the formatters and linters
	hack/lint.sh
	hack/clients.sh lint

macos: ## Type-check the code for macOS, on any host
	hack/macos.sh

semver: ## Confirm that the Rust API of the last release is unbroken; needs cargo-semver-checks
	hack/semver.sh

soak: tools ## Break clients, operators and servers for SOAK_SECONDS (1800), and judge the history; SOAK_SEED repeats a run
	SOAK_SECONDS=$(or $(SOAK_SECONDS),1800) SOAK_GRANTS=$(or $(SOAK_GRANTS),$(if $(SOAK_SECONDS),1,20000)) \
	  SOAK_CROWD=$(or $(SOAK_CROWD),10) SOAK_SEED=$(or $(SOAK_SEED),$$(date +%s)) \
	  cargo test --locked --workspace --test main under_faults -- --nocapture

mixed-soak: tools ## Have the four clients contend under faults for SOAK_SECONDS (600), with Porcupine as the judge
	hack/clients.sh build
	SOAK_SECONDS=$(or $(SOAK_SECONDS),600) SOAK_SEED=$(or $(SOAK_SEED),$$(date +%s)) \
	  hack/with-cluster.sh cargo test --locked --workspace --test main mixed_soak -- --nocapture

packages: ## Put the packages of the Python, Java and Go clients into dist
	hack/clients.sh package

installs: ## Install each client from its package and from git, run its README's example, and log in as a Pod
	cargo test --locked --workspace --no-run
	hack/clients.sh build
	hack/clients.sh try

limits: ## Test the longest queue, which is too slow even for `make test-long`
	hack/with-cluster.sh cargo test --locked --workspace --test long_queue

bench: tools ## Measure dlock and its peers; ROWS="handoff acquire" picks rows
	hack/bench.sh $(ROWS)

model: ## Check the rules under more faults, and simulate more seeds
	DLOCK_MODEL_FAULTS=2 DLOCK_SEEDS=200 cargo test --locked --workspace --lib -- --nocapture exhaustive:: simulation::

mutants: tools ## Take out each safety rule in turn, and confirm that a check fails
	hack/mutants.sh

e2e: ## Test the image and the chart on a real node, or on the cluster of E2E_KUBECONFIG
	hack/e2e.sh

generate: ## Rewrite the generated files
	DLOCK_UPDATE=1 cargo test --locked --workspace --test main generated::

tools: ## Install what all the tests need into .tools
	hack/tools.sh cluster backends libraries helm3 lint python java go commands terraform

image: ## Build the image; IMAGE names it
	hack/image.sh build

push: image ## Build the image and push it to IMAGE
	hack/image.sh push
