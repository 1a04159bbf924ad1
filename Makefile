# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# make                the tools, libspt, and the module if kernel headers are found (KDIR= overrides)
# make tools          only the tools
# make SANITIZE=1     the tools under ASan and UBSan, in build/sanitize
# make WERROR=1       warnings are errors, as in scripts/test
# make install        honours PREFIX and DESTDIR, as do uninstall and install-dkms
# make deb            Debian packages, in build/deb

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

ifdef SANITIZE
BUILD ?= build/sanitize
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
BUILD ?= build

# Zydis and libiberty have no files for pkg-config. The libraries that spt loads only when it needs
# them are not linked, and their headers are in the usual place.
PKG_CONFIG ?= pkg-config
PACKAGES := libdw libelf jansson libtracefs libtraceevent libzstd
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES))

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror) -Wno-unused-parameter -Wshadow \
	-Wmissing-prototypes -Wvla
SPT_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -Iuser $(PACKAGE_CFLAGS) -pthread $(WARNINGS)
LIBS := -pthread -Wl,--as-needed $(PACKAGE_LIBS) -lZydis -liberty
COMPILE = $(CC) $(SPT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -MMD -MP

SOURCES := $(shell find user/lib user/console user/record user/tools -name plugin -prune -o -name "*.c" -print | sort)
# The software tracer rewrites x86-64 code, and is built only where that runs.
IS_X86_64 := $(filter x86_64-%,$(shell $(CC) -dumpmachine))
SOURCES := $(if $(IS_X86_64),$(SOURCES),$(filter-out user/record/software/%,$(SOURCES)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
MAIN := $(BUILD)/user/tools/cli/main.o
# Everything but main(), for the program and for the tests.
ARCHIVE := $(BUILD)/user/internal.a

.PHONY: all tools install clean
.DELETE_ON_ERROR:

all: tools
tools: $(BUILD)/spt

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# Left to itself, gcc packs these files' scalar stores into vectors, which is slower.
$(addprefix $(BUILD)/user/lib/,protocol/pt/scan-avx2.o flow/count.o stack/pairing.o): \
	SPT_CFLAGS += -fno-tree-slp-vectorize

$(ARCHIVE): $(filter-out $(MAIN),$(OBJECTS))
	@$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/spt: $(MAIN) $(ARCHIVE)
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(LIBS)

install: tools
	install -D $(BUILD)/spt "$(DESTDIR)$(PREFIX)/bin/spt"

clean:
	$(RM) -r build

-include kernel/*.mk $(shell find user -name "*.mk" | sort) scripts/*/*.mk \
	selftests/*.mk selftests/*/*.mk
-include $(OBJECTS:.o=.d)
