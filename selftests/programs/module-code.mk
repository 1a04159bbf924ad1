# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# A made-up kernel module, and its two texts as the linker places them. module_file_test holds all three.

MODULE_CODE := build/selftests/programs/module-code
MODULE_CODE_PLACES := -Ttext=0xffffffffc0001000 --section-start=.init.text=0xffffffffc0005000 -e exported \
	--defsym=kernel_function=0xffffffff81000100 --defsym=nowhere=0xffffffffff000000

$(BUILD)/selftests/host/module_file_test: $(MODULE_CODE).ko $(MODULE_CODE).text $(MODULE_CODE).init.text

$(MODULE_CODE).ko: selftests/programs/module-code.S
	@mkdir -p $(@D)
	$(CC) -c -o $@ $<

# The script puts the sections in the kernel's order, with zeroes between them.
$(MODULE_CODE).text $(MODULE_CODE).init.text: $(MODULE_CODE)%: selftests/programs/module-code.S
	@mkdir -p $(@D)
	$(CC) -DAS_LOADED -c -o $@.o $<
	echo 'SECTIONS { .text : { *(.text .text.unlikely .altinstr_replacement) } =0 }' >$@.lds
	$(LD) -T $@.lds $(MODULE_CODE_PLACES) -o $@.elf $@.o
	objcopy -O binary -j $* $@.elf $@
