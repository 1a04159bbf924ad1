# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# What "make install" adds to the programs, and the packages.

PACKAGING := scripts/packaging
VERSION := $(shell sed -n 's/^.define SPT_VERSION "\(.*\)"/\1/p' user/tools/cli/command.h)
DATADIR ?= $(PREFIX)/share
UDEVDIR ?= $(PREFIX)/lib/udev
DKMS_DIR = $(PREFIX)/src/spt-$(VERSION)

.PHONY: install-manual install-completion install-pkgconfig install-udev install-dkms uninstall deb
install: install-completion install-pkgconfig install-udev
# The pages are made by running the program, which a cross build cannot.
ifndef NO_MAN
install: install-manual
endif

$(BUILD)/man/spt.1: $(BUILD)/spt $(PACKAGING)/make-manual | $(ALIASES:%=$(BUILD)/%)
	$(PACKAGING)/make-manual $(BUILD) $(@D) $(ALIASES)

install-manual: $(BUILD)/man/spt.1
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/man/man1" $(BUILD)/man/*.1
	find Documentation -type f -printf '%P\n' | \
		xargs -I{} install -D -m 644 Documentation/{} "$(DESTDIR)$(DATADIR)/doc/spt/{}"
	sed 's|\([("]\)Documentation/|\1|g' README.md | \
		install -m 644 /dev/stdin "$(DESTDIR)$(DATADIR)/doc/spt/README.md"

install-completion:
	install -D -m 644 $(PACKAGING)/completion.sh "$(DESTDIR)$(DATADIR)/bash-completion/completions/spt"

install-udev:
	install -D -m 644 -t "$(DESTDIR)$(UDEVDIR)/rules.d" $(PACKAGING)/60-simple-pt.rules

install-pkgconfig:
	install -d "$(DESTDIR)$(LIBDIR)/pkgconfig"
	printf '%s\n' "prefix=$$(printf %s "$(PREFIX)" | sed 's/ /\\ /g')" \
		"libdir=$$(printf %s "$(LIBDIR)" | sed 's/ /\\ /g')" '' 'Name: spt' \
		'Description: Record the branches that a part of a program takes' \
		'Version: $(VERSION)' 'Cflags: -I$${prefix}/include' 'Libs: -L$${libdir} -lspt' \
		'Libs.private: $(filter-out -Wl%,$(LIBSPT_LIBS))' \
		>"$(DESTDIR)$(LIBDIR)/pkgconfig/spt.pc"

# The module's source, for "dkms install spt/VERSION".
install-dkms:
	find Kbuild include/simple-pt*.h kernel -type f ! -name '*.mk' -exec \
		install -D -m 644 {} "$(DESTDIR)$(DKMS_DIR)/{}" \;
	sed 's/@VERSION@/$(VERSION)/' $(PACKAGING)/dkms.conf >"$(DESTDIR)$(DKMS_DIR)/dkms.conf"

# A trial installation says which files there are. Settings that the user has changed stay.
uninstall:
	$(RM) -r $(BUILD)/trial
	$(MAKE) -s install DESTDIR=$(BUILD)/trial
	find $(BUILD)/trial ! -type d -printf '/%P\n' | while IFS= read -r file; do \
		case $$file in *.cfg) cmp -s "$(BUILD)/trial$$file" "$(DESTDIR)$$file" || continue;; esac; \
		$(RM) "$(DESTDIR)$$file" || exit; \
	done
	find $(BUILD)/trial -depth -mindepth 1 -type d -printf '/%P\n' | grep -E '/spt(/|$$)' | \
		while IFS= read -r folder; do rmdir "$(DESTDIR)$$folder" 2>/dev/null || true; done
	$(RM) -r $(BUILD)/trial

deb:
	$(PACKAGING)/make-packages $(VERSION)
