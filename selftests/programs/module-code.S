/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A made-up kernel module with a site of each kind that the kernel patches. With AS_LOADED it is
 * written as the kernel of ../host/module_file_test.c leaves it, for the linker to place.
 */
#ifdef AS_LOADED
#define PATCHED(in_file, ...) __VA_ARGS__
#else
#define PATCHED(in_file, ...) in_file
#endif

#define NOP2   .byte 0x66, 0x90
#define NOP3   .byte 0x0f, 0x1f, 0x00
#define NOP5   .byte 0x0f, 0x1f, 0x44, 0x00, 0x00
#define RETURN PATCHED(jmp __x86_return_thunk, ret; int3; int3; int3; int3)

#define PRESENT	    33
#define ABSENT	    34
#define IF_NOT	    1
#define DIRECT_CALL 2

.macro alternative site, site_size, code, size, feature, flags = 0
	.pushsection .altinstructions, "a"
	.long \site - ., \code - .
	.short \feature, \flags
	.byte \site_size, \size
	.popsection
.endm

.macro jump_label site, target
	.pushsection __jump_table, "aw"
	.long \site - ., \target - .
	.quad key - .
	.popsection
.endm

	.text
	.globl exported
	.type exported, @function
exported:
	PATCHED(call __fentry__, NOP5)
	call kernel_function
	jne cold
	movq $cold, %rax
	PATCHED(call missing_function, call nowhere)
	PATCHED(call __x86_indirect_thunk_rbx, call *%rbx; NOP3)
	PATCHED(.byte 0x2e; call __x86_indirect_thunk_r11, call *%r11; NOP3)
	PATCHED(je __x86_indirect_thunk_rax, jne 1f; jmp *%rax; NOP2; 1:)
	PATCHED(call __SCT__in_use, call kernel_function)
	PATCHED(call __SCT__unused, NOP5)
	PATCHED(call __SCT__zero, .byte 0x2e; .byte 0x2e; .byte 0x2e; xor %eax, %eax)
paravirt:
	PATCHED(call *pv_ops + 8(%rip), call kernel_function; nop)
chosen:
	PATCHED(.skip 8, call kernel_function; NOP3)
kept:
	call cold
inverted:
	PATCHED(call cold, xor %eax, %eax; NOP3)
first_label:
	PATCHED(NOP2, jmp end)
second_label:
	PATCHED({disp32} jmp end, NOP5)
third_label:
	PATCHED(NOP5, jmp cold)
end:
	RETURN
	.size exported, . - exported

	.section .init.text, "ax"
	call exported
	RETURN

	.section .text.unlikely, "ax"
	.balign 16, 0
cold:
	RETURN

	.section .altinstr_replacement, "ax"
calls:
	call kernel_function
clears:
	xor %eax, %eax

#ifndef AS_LOADED
	alternative paravirt, 6, clears, 2, PRESENT, DIRECT_CALL
	alternative chosen, 8, clears, 2, PRESENT
	alternative chosen, 8, calls, 5, PRESENT
	alternative kept, 5, clears, 2, ABSENT
	alternative inverted, 5, clears, 2, ABSENT, IF_NOT
	jump_label third_label, cold
	jump_label second_label, end
	jump_label first_label, end

	.section .modinfo, "a"
	.asciz "name=made_up"
	.asciz "vermagic=6.12.0 SMP mod_unload "
#endif
