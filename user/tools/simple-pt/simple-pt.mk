# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# simple-pt's programs are links to spt: one for each entry in the table of aliases in main.c.

ALIASES := $(shell grep -o '"[a-z]*", run_' user/tools/cli/main.c | cut -d'"' -f2)

.PHONY: install-aliases
tools: $(ALIASES:%=$(BUILD)/%)
install: install-aliases

$(ALIASES:%=$(BUILD)/%): | $(BUILD)/spt
	ln -sf spt $@

install-aliases:
	install -d "$(DESTDIR)$(PREFIX)/bin"
	for name in $(ALIASES); do ln -sf spt "$(DESTDIR)$(PREFIX)/bin/$$name" || exit; done
