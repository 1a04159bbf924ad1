# SPDX-License-Identifier: GPL-2.0

obj-m := simple-pt.o

simple-pt-y := $(addprefix kernel/core/, main.o buffer.o caps.o config.o cpu.o device.o freeze.o \
	hook.o probes.o read.o refusal.o ring.o setup.o storm.o stream.o trace.o)
simple-pt-y += $(addprefix kernel/sideband/, event-filter.o files.o follow.o guests.o ids.o \
	mappings.o marker.o paths.o ranges.o tasks.o text.o)
simple-pt-y += $(addprefix kernel/trigger/, trigger.o user.o)
simple-pt-y += $(addprefix kernel/crash/, crash.o log.o modules.o)
simple-pt-y += $(addprefix kernel/simple-pt/, knobs.o pttp.o reserved.o)
simple-pt-$(CONFIG_X86_64) += $(addprefix kernel/pt/, caps.o control.o interrupt.o range.o topa.o) \
	kernel/crash/x86.o
simple-pt-$(CONFIG_RISCV) += $(addprefix kernel/riscv/, component.o control.o drain.o encoder.o \
	sink.o timer.o topology.o) kernel/compat/entry-probes.o

ccflags-y := -I$(src)/include -I$(src)/kernel -I$(obj)/kernel

# Each PROBE_X section of probes.c that compiles defines HAVE_X in features.h.
quiet_cmd_probe = PROBE   $@
      cmd_probe = { \
	echo '/* Linux $(KERNELRELEASE) */'; \
	for feature in $$(sed -n 's/^.ifdef PROBE_//p' $<); do \
		if $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) \
			-DKBUILD_MODNAME='"probe"' -DPROBE_$$feature -fsyntax-only $< 2>/dev/null; \
		then echo "$(pound)define HAVE_$$feature"; fi; \
	done; } > $@

targets += kernel/compat/features.h
$(obj)/kernel/compat/features.h: $(src)/kernel/compat/probes.c FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/, $(simple-pt-y)): $(obj)/kernel/compat/features.h
