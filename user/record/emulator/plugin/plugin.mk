# SPDX-License-Identifier: GPL-2.0 OR MIT
# The plugin for qemu-user, and the script that builds a QEMU for it. spt looks for them beside
# itself, then in ../lib/spt.

PLUGIN := $(BUILD)/spt-plugin.so
PLUGIN_SOURCES := $(wildcard user/record/emulator/plugin/*.c user/record/emulator/plugin/*/*.c) \
	user/record/emulator/launch.c user/record/emulator/x86-branch.c user/record/emulator/riscv-branch.c
PLUGIN_OBJECTS := $(PLUGIN_SOURCES:user/record/emulator/%.c=$(BUILD)/plugin/%.o)

tools: $(PLUGIN) $(BUILD)/spt-build-qemu
install: install-plugin

# ASan cannot be loaded into a running program, and claims addresses that QEMU needs.
$(PLUGIN) $(PLUGIN_OBJECTS): SANITIZERS += $(if $(SANITIZE),-fno-sanitize=address)

$(PLUGIN_OBJECTS): $(BUILD)/plugin/%.o: user/record/emulator/%.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fvisibility=hidden -c -o $@ $<

$(PLUGIN): $(PLUGIN_OBJECTS)
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -shared -pthread -o $@ $^

$(BUILD)/spt-build-qemu: user/record/emulator/build-qemu.sh
	install -D $< $@

.PHONY: install-plugin
install-plugin: $(PLUGIN) $(BUILD)/spt-build-qemu
	install -D -t "$(DESTDIR)$(PREFIX)/lib/spt" $(BUILD)/spt-build-qemu
	install -D -m 644 $< "$(DESTDIR)$(PREFIX)/lib/spt/$(<F)"

-include $(PLUGIN_OBJECTS:.o=.d)
