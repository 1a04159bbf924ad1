# SPDX-License-Identifier: GPL-2.0 OR MIT
# make pt-model riscv-model    a guest's trace hardware, a plugin for the QEMU that scripts/vm builds

PT_MODEL := $(wildcard selftests/rig/pt/*.c) selftests/rig/log-files.c
RISCV_MODEL := $(wildcard selftests/rig/riscv/*.c) selftests/rig/log-files.c

.PHONY: pt-model riscv-model
pt-model riscv-model: %: build/selftests/rig/%.so

build/selftests/rig/pt-model.so: $(PT_MODEL) $(addprefix user/record/emulator/,pt-encoder.c x86-branch.c)
build/selftests/rig/riscv-model.so: $(RISCV_MODEL) \
	$(addprefix user/record/emulator/,ntrace-encoder.c riscv-branch.c)
build/selftests/rig/riscv-model.so: MODEL_LIBS := -lfdt

build/selftests/rig/%-model.so: $(addprefix user/lib/base/,alloc.c table.c text.c) \
		$(addprefix user/console/,message.c progress.c) \
		$(wildcard selftests/rig/*.h selftests/rig/*/*.h user/record/emulator/*.h user/record/emulator/*/*.h user/lib/base/*.h)
	@mkdir -p $(@D)
	$(CC) $(SPT_CFLAGS) $(CFLAGS) -flto -fPIC -fvisibility=hidden -shared -o $@ $(filter %.c,$^) \
		-liberty $(MODEL_LIBS)

# The host's tests put a stand-in where QEMU would be.
PT_MODEL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %/plugin.c,$(PT_MODEL)))
$(patsubst %.c,$(BUILD)/%,$(wildcard selftests/host/pt_model_*_test.c)): $(PT_MODEL_OBJECTS)
-include $(PT_MODEL_OBJECTS:.o=.d)
