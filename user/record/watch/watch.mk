# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The service that runs "spt watch". A rasd.cfg that is already installed is kept.

SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system

.PHONY: install-watch
install: install-watch

install-watch:
	install -d "$(DESTDIR)$(UNITDIR)" "$(DESTDIR)$(SYSCONFDIR)/spt"
	sed -e "s|@PREFIX@|$(PREFIX)|" -e "s|@SYSCONFDIR@|$(SYSCONFDIR)|" \
		user/record/watch/spt-watch.service.in >"$(DESTDIR)$(UNITDIR)/spt-watch.service"
	test -e "$(DESTDIR)$(SYSCONFDIR)/spt/rasd.cfg" || \
		install -m 644 user/record/watch/rasd.cfg "$(DESTDIR)$(SYSCONFDIR)/spt"
