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
LIBRARIES := -lzmq -lprotobuf-c -lsodium -lsqlite3 -lpq -lcurl -lsystemd -lmicrohttpd -lgnutls -ljansson -lyaml \
	-lyajl -lcsv -larchive -lext2fs -lcom_err -lseccomp -lcares -lidn2 -lnftables -lglib-2.0 -lz -lm -pthread

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

PROTOCOLS := $(wildcard proto/*.proto)
GENERATED := $(PROTOCOLS:%.proto=build/generated/%.pb-c.c)
SOURCES := $(call sources_in,lib proto kernel-builds coordinator node-agent cli)
UNIT_TESTS := $(call sources_in,tests/unit)
SIMULATION := $(call sources_in,tests/sim)
SIMULATOR := $(call sources_in,tests/bench/simulator)
FUZZING := $(call sources_in,tests/fuzz)
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
MODULES := $(filter-out %/main.c,$(SOURCES)) $(GENERATED)
PROGRAMS := $(addprefix $(BUILD)/bin/,refit refit-coordinator refit-agent refit-gateway refit-init refit-drill)

.PHONY: all broken-sim clean deb demo format fuzz install lint sanitized simulator test \
	test-chaos test-deploy test-lab test-unit test-upgrade weakened-gateway
.DELETE_ON_ERROR:
.SECONDARY:

all: $(PROGRAMS)

build/generated/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=build/generated $<

$(BUILD)/objects/%.o: %.c Makefile | $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC   $<"
	@$(COMPILE) -c $< -o $@

# protoc-c's headers are system headers to the compiler, so it does not track them.
$(call objects_of,$(SOURCES) $(UNIT_TESTS) $(SIMULATION) $(SIMULATOR) $(FUZZING) $(GENERATED)): $(GENERATED)
$(call objects_of,kernel-builds/builder/fragments.c): $(wildcard kernel-builds/config/*.config)
$(call objects_of,coordinator/web/assets.c): $(wildcard coordinator/web/*)

# Each program takes from the archive only the modules that it uses.
$(BUILD)/librefit.a: $(call objects_of,$(MODULES))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/bin/refit: $(call objects_of,cli/main.c) $(BUILD)/librefit.a
$(BUILD)/bin/refit-coordinator: $(call objects_of,coordinator/main.c) $(BUILD)/librefit.a
$(BUILD)/bin/refit-agent: $(call objects_of,node-agent/main.c) $(BUILD)/librefit.a
$(BUILD)/bin/refit-gateway: $(call objects_of,node-agent/gateway/main.c) $(BUILD)/librefit.a
$(BUILD)/bin/refit-init: $(call objects_of,node-agent/guest/main.c) $(BUILD)/librefit.a
$(BUILD)/bin/refit-init: LIBRARIES := -static-pie -s -Wl,--gc-sections -lprotobuf-c -ljansson -larchive -lacl -lm
$(BUILD)/bin/refit-drill: $(call objects_of,node-agent/drill/main.c) $(BUILD)/librefit.a
$(BUILD)/bin/refit-drill: LIBRARIES := -static-pie -s -Wl,--gc-sections -lmbedtls -lmbedx509 -lmbedcrypto -ljansson -lm

$(BUILD)/bin/unit-tests: $(call objects_of,$(UNIT_TESTS)) $(BUILD)/librefit.a
$(BUILD)/bin/unit-tests: LIBRARIES += -lcmocka

$(BUILD)/bin/sim: $(call objects_of,$(SIMULATION)) $(BUILD)/librefit.a

# The fleet benchmark's programs. In the nodes, the simulator's definitions come first, and so replace the agent's.
SIMULATOR_PROGRAMS := $(addprefix $(BUILD)/bin/fleet-,populate nodes bare)
simulator_objects = $(call objects_of,$(1:%=tests/bench/simulator/%.c)) $(BUILD)/librefit.a

$(BUILD)/bin/fleet-populate: $(call simulator_objects,populate)
$(BUILD)/bin/fleet-bare: $(call simulator_objects,bare)
$(BUILD)/bin/fleet-nodes: $(call simulator_objects,nodes vmm host)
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

# The gateway with its walls made removable, for the test that a drill notices.
weakened-gateway: $(call objects_of,node-agent/gateway/main.c) $(BUILD)/librefit.a
	@$(LINK) $(LANGUAGE) tests/e2e/weakened.c $^ $(LIBRARIES) -o $(GATEWAY) \
		-Wl,--wrap=policy_judge_name,--wrap=policy_parse,--wrap=cost_from_message,--wrap=scrub

demo:
	@scripts/demo

PREFIX ?= /usr/local

install: all
	@scripts/install $(BUILD)/bin '$(PREFIX)' '$(DESTDIR)'

deb:
	@scripts/install-packages build deb
	@scripts/deb

# The same programs under ASan and UBSan, but for the static ones, which cannot carry them.
SANITIZED := $(addprefix build/sanitized/bin/,unit-tests sim refit refit-coordinator refit-agent refit-gateway \
	$(FUZZ_TARGETS:%=replay-%))
MAKE_SANITIZED = $(MAKE) --no-print-directory -j$(JOBS) BUILD=build/sanitized CFLAGS='-O1 -g $(SANITIZERS)'

sanitized: all simulator build/bin/sim
	@$(MAKE_SANITIZED) $(SANITIZED)
	@cp build/bin/refit-init build/bin/refit-drill build/sanitized/bin/

# TESTS narrows a run: a name pattern for test-unit, pytest's arguments for test.
test-unit:
	@scripts/install-packages build unit
	@$(MAKE_SANITIZED) build/sanitized/bin/unit-tests
	@build/sanitized/bin/unit-tests $(TESTS)

test:
	@scripts/install-packages build run unit test
	@$(MAKE) --no-print-directory -j$(JOBS) sanitized
	@scripts/test pytest $(or $(TESTS),--numprocesses=auto --maxprocesses=4 --dist=loadfile)

test-chaos:
	@scripts/install-packages build run unit test
	@$(MAKE) --no-print-directory -j$(JOBS) sanitized
	@scripts/test tests.chaos.run $(CHAOS_SEED:%=--seed=%) $(CHAOS_FAULTS:%=--faults=%)

RELEASED_COMMIT := ccd8061

test-upgrade:
	@scripts/install-packages build run unit test
	@$(MAKE) --no-print-directory -j$(JOBS) sanitized
	@release=$$(scripts/released-build $(RELEASED_COMMIT)) && REFIT_TEST_RELEASE=$$release scripts/test pytest tests/upgrade $(TESTS)

test-lab:
	@scripts/install-packages build run test
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@$(if $(TESTS),,scripts/sdk-lab)
	@scripts/lab $(TESTS)
	@$(if $(TESTS),,$(MAKE) --no-print-directory test-deploy)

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
