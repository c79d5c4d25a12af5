# `make` builds the programs into build/bin/. See README.md for the other targets.

BUILD ?= build
JOBS := $(shell nproc)

CFLAGS ?= -O2 -g
WARNINGS := -Werror -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wimplicit-fallthrough -Wno-unused-parameter -Wno-missing-field-initializers
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -fstack-protector-strong -fstack-clash-protection \
	-fcf-protection -ftrivial-auto-var-init=zero -fPIE
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# Or a name of ours could stand in for a library's own of the same spelling.
LANGUAGE := -std=gnu17 -fvisibility=hidden -D_GNU_SOURCE -I. -isystem build/generated \
	-isystem /usr/include/glib-2.0 -isystem /usr/lib/x86_64-linux-gnu/glib-2.0/include

COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

PROTOCOLS := $(wildcard proto/*.proto)
GENERATED := $(PROTOCOLS:%.proto=build/generated/%.pb-c.c)
SOURCES := $(call sources_in,lib proto kernel-builds coordinator node-agent edge cli)
UNIT_TESTS := $(call sources_in,tests/unit)
SIMULATION := $(call sources_in,tests/sim)
SIMULATOR := $(call sources_in,tests/bench/simulator)
FUZZING := $(call sources_in,tests/fuzz)
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
SHARED := $(call sources_in,lib proto kernel-builds node-agent/protocol) $(wildcard node-agent/gateway/*.c) $(GENERATED)
MODULES := $(filter-out %/main.c,$(SOURCES)) $(GENERATED)
DYNAMIC_PROGRAMS := refit refit-coordinator refit-edge refit-agent refit-root refit-gateway refit-broker
PROGRAMS := $(addprefix $(BUILD)/bin/,$(DYNAMIC_PROGRAMS) refit-init refit-drill)

.PHONY: all broken-sim clean deb demo format fuzz install lint sanitized simulator test \
	test-agents test-chaos test-deploy test-e2b test-firecracker test-lab test-unit test-upgrade weakened-gateway \
	bench-firecracker firecracker-lab
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PROGRAMS) $(BUILD)/bin/refit-criu

$(BUILD)/bin/refit-criu: scripts/criu
	@scripts/criu $@

build/generated/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=build/generated $<

$(BUILD)/objects/%.o: %.c Makefile | $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC   $<"
	@$(COMPILE) -c $< -o $@

# protoc-c's headers are system headers to the compiler, so it does not track them.
$(call objects_of,$(SOURCES) $(UNIT_TESTS) $(SIMULATION) $(SIMULATOR) $(FUZZING) $(GENERATED)): $(GENERATED)
$(call objects_of,kernel-builds/config/fragments.c): $(wildcard kernel-builds/config/*.config)
$(call objects_of,coordinator/web/assets.c): $(wildcard coordinator/web/*.* coordinator/web/pages/*)

# From an archive, a program takes only the modules that it uses. The second is for tests, and has every program's.
$(BUILD)/libshared.a: $(call objects_of,$(SHARED))
$(BUILD)/librefit.a: $(call objects_of,$(MODULES))
$(BUILD)/libshared.a $(BUILD)/librefit.a:
	@rm -f $@
	@$(AR) rcsT $@ $^

# A program is made of its own folder and shared code, and links only the libraries that are listed for it.
program_in = $(call objects_of,$(call sources_in,$(1))) $(BUILD)/libshared.a
STATIC := -static-pie -s -Wl,--gc-sections

CLI_LIBRARIES := -ldw -lcurl -lgnutls -lnettle -lsodium -ljansson -lyaml -lyajl -lcsv -larchive -lidn2 -lprotobuf-c \
	-lsystemd -lm
COORDINATOR_LIBRARIES := -lprotobuf-c -lmicrohttpd -lcurl -lgnutls -lnettle -lsodium -lsqlite3 -lpq -lsystemd \
	-ljansson -lyaml -lyajl -lcsv -larchive -lext2fs -lcom_err -lidn2 -ljose -lglib-2.0 -lseccomp -lm
AGENT_LIBRARIES := -lzmq -lprotobuf-c -lmicrohttpd -lcurl -lgnutls -lnettle -lsodium -lsystemd -ljansson -lyaml \
	-larchive -lidn2 -lxxhash -lm
EDGE_LIBRARIES := -lprotobuf-c -lmicrohttpd -lcurl -lgnutls -lnettle -lsodium -lsystemd -ljansson -lyaml -lidn2 -lm
ROOT_LIBRARIES := -lnftables -lseccomp -lm
FILTER_LIBRARIES := -lcares -lprotobuf-c -lsodium -ljansson -lidn2 -lseccomp -lm
BROKER_LIBRARIES := -lcurl -lgnutls -lprotobuf-c -lsodium -ljansson -lyajl -lidn2 -lseccomp -lz -lm

# Tests may use any of them.
LIBRARIES := $(sort $(CLI_LIBRARIES) $(COORDINATOR_LIBRARIES) $(AGENT_LIBRARIES) $(ROOT_LIBRARIES) $(FILTER_LIBRARIES) \
	$(BROKER_LIBRARIES))

$(BUILD)/bin/refit: $(call program_in,cli)
$(BUILD)/bin/refit: LIBRARIES := $(CLI_LIBRARIES)
$(BUILD)/bin/refit-coordinator: $(call program_in,coordinator)
$(BUILD)/bin/refit-coordinator: LIBRARIES := $(COORDINATOR_LIBRARIES)
$(BUILD)/bin/refit-edge: $(call program_in,edge)
$(BUILD)/bin/refit-edge: LIBRARIES := $(EDGE_LIBRARIES)
$(BUILD)/bin/refit-agent: $(call program_in,node-agent/agent)
$(BUILD)/bin/refit-agent: LIBRARIES := $(AGENT_LIBRARIES)
$(BUILD)/bin/refit-root: $(call program_in,node-agent/root)
$(BUILD)/bin/refit-root: LIBRARIES := $(ROOT_LIBRARIES)
$(BUILD)/bin/refit-gateway: $(call program_in,node-agent/gateway/filter)
$(BUILD)/bin/refit-gateway: LIBRARIES := $(FILTER_LIBRARIES)
$(BUILD)/bin/refit-broker: $(call program_in,node-agent/gateway/broker)
$(BUILD)/bin/refit-broker: LIBRARIES := $(BROKER_LIBRARIES)
$(BUILD)/bin/refit-init: $(call program_in,node-agent/guest)
$(BUILD)/bin/refit-init: LIBRARIES := $(STATIC) -lprotobuf-c -ljansson -larchive -lacl -lz -lm
$(BUILD)/bin/refit-drill: $(call program_in,node-agent/drill)
$(BUILD)/bin/refit-drill: LIBRARIES := $(STATIC) -lmbedtls -lmbedx509 -lmbedcrypto -ljansson -lm

$(BUILD)/bin/unit-tests: $(call objects_of,$(UNIT_TESTS)) $(BUILD)/librefit.a
$(BUILD)/bin/unit-tests: LIBRARIES += -lcmocka

$(BUILD)/bin/sim: $(call objects_of,$(SIMULATION)) $(BUILD)/librefit.a

# The fleet benchmark's programs. In the nodes, the simulator's definitions come first, and so replace the agent's.
SIMULATOR_PROGRAMS := $(addprefix $(BUILD)/bin/fleet-,populate nodes bare clients)
simulator_objects = $(call objects_of,$(1:%=tests/bench/simulator/%.c)) $(BUILD)/librefit.a

$(BUILD)/bin/fleet-populate: $(call simulator_objects,populate)
$(BUILD)/bin/fleet-bare: $(call simulator_objects,bare)
$(BUILD)/bin/fleet-clients: $(call simulator_objects,clients)
$(BUILD)/bin/fleet-nodes: $(call simulator_objects,nodes vmm guest host)
$(BUILD)/bin/fleet-nodes: LIBRARIES += -Wl,--allow-multiple-definition,--wrap=worker_new,--wrap=worker_submit

simulator: $(SIMULATOR_PROGRAMS)

$(PROGRAMS) $(SIMULATOR_PROGRAMS) $(BUILD)/bin/unit-tests $(BUILD)/bin/sim:
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) $^ $(LIBRARIES) -o $@

$(BUILD)/bin/fuzz-%: $(BUILD)/objects/tests/fuzz/targets/%.o $(BUILD)/librefit.a
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

$(BUILD)/bin/replay-%: $(BUILD)/objects/tests/fuzz/targets/%.o $(call objects_of,tests/fuzz/replay.c) $(BUILD)/librefit.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARIES) -o $@

# The simulation with another planner, for the test that breaks it on purpose.
broken-sim: $(call objects_of,$(SIMULATION)) $(BUILD)/librefit.a
	@$(LINK) $(LANGUAGE) $(SIM_PLANNER) $^ $(LIBRARIES) -o $(SIM)

# The filter and the broker with their walls made removable, in the folder GATEWAY, for the test that a drill notices.
WEAKEN = $(LINK) $(LANGUAGE) tests/e2e/weakened.c \
	-Wl,--wrap=policy_judge_name,--wrap=policy_parse,--wrap=cost_from_message,--wrap=scrub

weakened-gateway: $(call objects_of,node-agent/gateway/filter/main.c node-agent/gateway/broker/main.c) $(BUILD)/librefit.a
	@$(WEAKEN) $(word 1,$^) $(BUILD)/librefit.a $(LIBRARIES) -o $(GATEWAY)/refit-gateway
	@$(WEAKEN) $(word 2,$^) $(BUILD)/librefit.a $(LIBRARIES) -o $(GATEWAY)/refit-broker

demo:
	@scripts/demo

PREFIX ?= /usr/local

install: all
	@scripts/install $(BUILD)/bin '$(PREFIX)' '$(DESTDIR)'

deb:
	@scripts/install-packages build deb
	@scripts/deb

# The same programs under ASan and UBSan, but for the static ones, which cannot carry them.
SANITIZED := $(addprefix build/sanitized/bin/,unit-tests sim $(DYNAMIC_PROGRAMS) $(FUZZ_TARGETS:%=replay-%))
MAKE_SANITIZED = $(MAKE) --no-print-directory -j$(JOBS) BUILD=build/sanitized CFLAGS='-O1 -g $(SANITIZERS)'

sanitized: all simulator build/bin/sim
	@$(MAKE_SANITIZED) $(SANITIZED)
	@cp build/bin/refit-init build/bin/refit-drill build/bin/refit-criu build/sanitized/bin/

# TESTS narrows a run: a name pattern for test-unit, pytest's arguments for test.
test-unit:
	@scripts/install-packages build unit
	@$(MAKE_SANITIZED) build/sanitized/bin/unit-tests
	@build/sanitized/bin/unit-tests $(TESTS)

test:
	@scripts/install-packages build run unit test
	@$(MAKE) --no-print-directory -j$(JOBS) sanitized
	@scripts/test pytest $(or $(TESTS),--numprocesses=auto --maxprocesses=4 --dist=loadfile --max-worker-restart=0)

test-chaos:
	@scripts/install-packages build run unit test
	@$(MAKE) --no-print-directory -j$(JOBS) sanitized
	@scripts/test tests.chaos.run $(CHAOS_SEED:%=--seed=%) $(CHAOS_FAULTS:%=--faults=%)

test-agents:
	@scripts/install-packages build run test
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@scripts/agents $(TESTS)

test-e2b:
	$(if $(E2B_DIR),,$(error set E2B_DIR to a checkout of E2B; docs/e2b.md says how to prepare it))
	@scripts/install-packages build run test
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@scripts/e2b $(TESTS)

RELEASED_COMMIT := ccd8061

test-upgrade:
	@scripts/install-packages build run unit test
	@$(MAKE) --no-print-directory -j$(JOBS) sanitized
	@release=$$(scripts/released-build $(RELEASED_COMMIT)) && REFIT_TEST_RELEASE=$$release scripts/test pytest tests/upgrade $(TESTS)

test-lab:
	@scripts/install-packages build run test
	@$(MAKE) --no-print-directory -j$(JOBS) all simulator
	@$(if $(TESTS),,scripts/sdk-lab && scripts/readers-lab)
	@FIRECRACKER_DIR= scripts/lab pytest $(TESTS)
	@$(if $(TESTS),,$(MAKE) --no-print-directory test-deploy)

firecracker-lab:
	$(if $(FIRECRACKER_DIR),,$(error set FIRECRACKER_DIR to a folder that holds firecracker and jailer))
	@scripts/install-packages build run test
	@$(MAKE) --no-print-directory -j$(JOBS) all

test-firecracker: firecracker-lab
	@scripts/lab pytest $(TESTS)

bench-firecracker: firecracker-lab
	@scripts/lab tests.bench.firecracker

test-deploy: deb
	@scripts/install-packages run test deploy
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@scripts/deploy-lab $(TESTS)

FUZZ_SECONDS ?= 600

fuzz:
	@scripts/install-packages build fuzz
	@$(MAKE) --no-print-directory -j$(JOBS) BUILD=build/fuzz CC=clang WARNINGS=-w HARDENING= \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' $(FUZZ_TARGETS:%=build/fuzz/bin/fuzz-%)
	@scripts/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench-%:
	@scripts/install-packages build run test bench
	@$(MAKE) --no-print-directory -j$(JOBS) all simulator
	@$(if $(filter tasks,$*),scripts/debian-root ssh >/dev/null)
	@REFIT_TEST_BUILD=build scripts/test tests.bench.$*

lint:
	@scripts/install-packages build unit lint
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@scripts/lint $(LANGUAGE)

format:
	@scripts/install-packages lint
	clang-format -i $$(git ls-files --cached --others --exclude-standard '*.c' '*.h')

clean:
	rm -rf build

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
