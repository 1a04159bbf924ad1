# SPDX-License-Identifier: GPL-2.0
# make module [KDIR=HEADERS] [MODULE_DIR=FOLDER] leaves MODULE_DIR/simple-pt.ko.

KDIR ?= /lib/modules/$(shell uname -r)/build
MODULE_DIR ?= build/module

# Headers that were named must exist; the running kernel's need not.
ifneq ($(filter-out file,$(origin KDIR))$(shell test -e '$(KDIR)/Makefile' && echo found),)
all: module
endif

# Kbuild writes its output beside the sources, so it is given a tree of links to them.  It also
# splits paths at spaces, so it reaches that tree through a descriptor.  BTF would need pahole
# and the kernel's vmlinux, and nothing here uses it.
.PHONY: module
module:
	@test -e '$(KDIR)/Makefile' || { \
		echo 'No kernel headers in $(KDIR): install them, or name them with KDIR=.' >&2; \
		exit 1; }
	@mkdir -p '$(MODULE_DIR)'
	@cp -rsf "$$PWD/Kbuild" "$$PWD/include" "$$PWD/kernel" '$(MODULE_DIR)'
	@$(MAKE) --no-print-directory -C '$(KDIR)' M=/proc/self/fd/9 \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules 9<'$(MODULE_DIR)'

# Signs it too, if the kernel's build has a key.
.PHONY: modules_install
modules_install: module
	@$(MAKE) --no-print-directory -C '$(KDIR)' M=/proc/self/fd/9 \
		$(if $(DESTDIR),INSTALL_MOD_PATH='$(abspath $(DESTDIR))') modules_install 9<'$(MODULE_DIR)'
