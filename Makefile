# The one build graph. Each folder's build.mk adds its sources and targets to it.
#
#   make                 build gcomputed, gcctl, gcbench and libgcclient in build/
#   make demo            install what is missing, then show several processes sharing a device
#   make test            install what is missing, then run the tests
#   make test-hip        likewise for the whole suite on the HIP back end, over a stand-in for ROCm
#   make test-python     likewise for the Python package and its examples
#   make test-service    likewise for the Debian package, under systemd in a QEMU guest; needs root
#   make fuzz            likewise for a short seeded run of each fuzzer; see tests/fuzz/run.sh
#   make soak            half an hour of mixed clients, kills and faults
#   make lint            check formatting and run the linters; `make format` reformats
#   make install         honours PREFIX and DESTDIR, as does `make uninstall`
#   make man             the man pages, which `make install` then takes along
#   make deb             install what is missing, then build a Debian package in build/
#
#   SANITIZE=address,undefined   build with sanitizers, in a folder of its own
#   WERROR=1                     warnings are errors
#   CUDA_HOME=DIR                where the CUDA toolkit is
#   ROCM_PATH=DIR                where ROCm is

VERSION := 0.4.0
comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))

CFLAGS ?= -O2 -g
GC_CPPFLAGS := -I. -D_GNU_SOURCE -DGC_VERSION='"$(VERSION)"'
GC_CFLAGS := -std=gnu11 -pthread -fPIC -fno-semantic-interposition -Wall -Wextra -Wshadow \
	-Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wno-format-truncation -Wvla \
	$(if $(WERROR),-Werror)
GC_LDFLAGS := -pthread
ifdef SANITIZE
GC_CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
GC_LDFLAGS += -fsanitize=$(SANITIZE)
endif

# A launch passes through many small functions in many files. Only gcc needs no extra linker for it.
ifeq ($(SANITIZE)$(findstring clang,$(shell $(CC) --version)),)
$(addprefix $(BUILD)/obj/,protocol/%.o client/%.o daemon/front/%.o daemon/worker/%.o \
	daemon/common/%.o): GC_CFLAGS += -flto=auto
GC_LDFLAGS += -flto=auto
# On x86, gcc would clear a launch's small structs with `rep stos`, which is slow to start.
GC_CFLAGS += $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),-mstringop-strategy=libcall)
endif

CUDA_INCLUDE := $(patsubst %/nvrtc.h,%,$(firstword $(wildcard \
	$(addsuffix /include/nvrtc.h,$(or $(CUDA_HOME),/usr/local/cuda /opt/cuda /usr)))))
ifneq ($(CUDA_INCLUDE),)
GC_CPPFLAGS += -DGC_HAVE_CUDA $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_INCLUDE)))
endif

HIP_INCLUDE := $(patsubst %/hip/hiprtc.h,%,$(firstword $(wildcard \
	$(addsuffix /include/hip/hiprtc.h,$(or $(ROCM_PATH),/opt/rocm /usr)))))
ifneq ($(HIP_INCLUDE),)
GC_CPPFLAGS += -DGC_HAVE_HIP -D__HIP_PLATFORM_AMD__ \
	$(addprefix -isystem ,$(filter-out /usr/include,$(HIP_INCLUDE)))
endif

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LINK = $(CC) $(GC_LDFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^)
# Programs find the library beside them in the build folder, and in ../lib once installed.
LINK_CLIENT = -L$(BUILD) -lgcclient -Wl,-rpath,'$$ORIGIN:$$ORIGIN/..:$$ORIGIN/../lib'

.PHONY: all clean
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

# Fragments add what `make` builds to PRODUCTS, and every C file they compile to SOURCES.
PRODUCTS :=
SOURCES :=
include protocol/build.mk
include $(wildcard client/build.mk backends/build.mk daemon/build.mk)
include $(wildcard tools/*/build.mk client/examples/build.mk tests/build.mk tests/fuzz/build.mk)
include $(wildcard packaging/build.mk tools/build.mk)

all: $(PRODUCTS)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(GC_CPPFLAGS) $(CPPFLAGS) $(GC_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf build

-include $(patsubst %.o,%.d,$(call objects,$(SOURCES)))
