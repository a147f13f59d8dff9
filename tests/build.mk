# Each C file in conformance/ and unit/ is one cmocka program. run.sh runs them and the scripts.
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
CONFORMANCE_SOURCES := $(wildcard tests/conformance/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
# The stand-in defines HIP's functions, some of whose prototypes are others after ROCm 5.
ifneq ($(and $(HIP_INCLUDE),$(shell grep -s 'HIP_VERSION_MAJOR 5' $(HIP_INCLUDE)/hip/hip_version.h)),)
CONFORMANCE_SOURCES += $(wildcard tests/hip/*.c)
include tests/hip/build.mk
else
test-hip:
	@echo 'These tests need the headers of ROCm 5: tools/packages.sh install hip' >&2; exit 1
endif
CORPUS_SOURCES := $(wildcard tests/corpus/*.c)
SOURCES += $(CORPUS_SOURCES)
SOURCES += $(SUPPORT_SOURCES) $(CONFORMANCE_SOURCES) $(UNIT_SOURCES)

CONFORMANCE_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(CONFORMANCE_SOURCES))
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(UNIT_SOURCES))

$(CONFORMANCE_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,$(SUPPORT_SOURCES)) \
		$(BUILD)/libgcclient.so
	@mkdir -p $(@D)
	$(LINK) $(LINK_CLIENT) -Wl,-rpath,'$$ORIGIN/../..' -lcmocka -ljansson -lm

$(BUILD)/tests/conformance/corpus: $(call objects,$(CORPUS_SOURCES))

# The manual's C examples are compiled as they are printed.
$(BUILD)/examples.inc/noted.h: tests/examples.sh tests/conformance/examples.c client/gcclient.h \
		$(wildcard docs/*.md)
	tests/examples.sh $(@D) $(filter %.md,$^)
$(call objects,tests/conformance/examples.c): $(BUILD)/examples.inc/noted.h
$(call objects,tests/conformance/examples.c) $(BUILD)/tidy/tests/conformance/examples.ok: \
	private GC_CPPFLAGS += -iquote $(BUILD)/examples.inc

$(UNIT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(PROTOCOL_OBJECTS) $(BACKEND_OBJECTS) \
		$(UNIT_OBJECTS) $(call objects,tests/support/check.c tests/support/cub.c) $(BUILD)/libgcclient.so
	@mkdir -p $(@D)
	$(LINK) $(LINK_CLIENT) -Wl,-rpath,'$$ORIGIN/../..' $(UNIT_LIBS) -lcmocka -ldl -lm

$(BUILD)/tests/unit/fences: $(call objects,daemon/worker/fences.c)
$(BUILD)/tests/unit/waker: $(call objects,daemon/front/core/waker.c)

.PHONY: test-programs test test-hip
test-programs: $(CONFORMANCE_PROGRAMS) $(UNIT_PROGRAMS)

# The Python tests, ruff and mypy have an environment of their own, which PyTorch makes large.
VENV ?= build/venv
$(VENV)/installed: tests/python/requirements.txt client/python/examples/gpt2/requirements.txt
	@tools/packages.sh install python
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

.PHONY: test-python
test-python: all $(VENV)/installed
	GC_BUILD='$(abspath $(BUILD))' PYTHONPATH='$(CURDIR)/client/python' \
		$(VENV)/bin/python -m pytest -q -rs -p no:cacheprovider tests/python $(if $(TESTS),-k '$(TESTS)')

# SOAK="--minutes 1" passes options.
.PHONY: soak
soak: all $(VENV)/installed
	GC_BUILD='$(abspath $(BUILD))' PYTHONPATH='$(CURDIR)/client/python' \
		$(VENV)/bin/python -B tests/soak/soak.py $(SOAK)

.PHONY: test-service
test-service: deb
	@tools/packages.sh install service
	GC_BUILD='$(abspath $(BUILD))' tests/service/run.sh $(BUILD)/gcompute_$(VERSION)_$$(dpkg --print-architecture).deb

# TESTS="buffers wire" runs only those.
test: all test-programs
	GC_BUILD='$(BUILD)' tests/run.sh $(TESTS)
