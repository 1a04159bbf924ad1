# SPDX-License-Identifier: GPL-2.0 OR MIT
# make pt-model    the guest's Intel PT hardware, a plugin for the QEMU that scripts/vm builds

PT_MODEL := $(wildcard selftests/rig/pt/*.c)
PT_MODEL_SOURCES := $(PT_MODEL) user/emulator/pt-encoder.c user/emulator/x86-branch.c \
	$(addprefix user/base/,alloc.c message.c progress.c table.c text.c)

.PHONY: pt-model
pt-model: build/selftests/rig/pt-model.so

build/selftests/rig/pt-model.so: $(PT_MODEL_SOURCES) \
		$(wildcard selftests/rig/*/*.h user/emulator/*.h user/emulator/*/*.h user/base/*.h)
	@mkdir -p $(@D)
	$(CC) $(SPT_CFLAGS) $(CFLAGS) -flto -fPIC -fvisibility=hidden -shared -o $@ $(PT_MODEL_SOURCES) \
		-liberty

# The host's tests put a stand-in where QEMU would be.
PT_MODEL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %/plugin.c,$(PT_MODEL)))
$(patsubst %.c,$(BUILD)/%,$(wildcard selftests/host/pt_model_*_test.c)): $(PT_MODEL_OBJECTS)
-include $(PT_MODEL_OBJECTS:.o=.d)
