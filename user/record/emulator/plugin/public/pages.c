// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/public/pages.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "record/emulator/plugin/backend.h"
#include "record/emulator/plugin/public/interface.h"
#include "record/emulator/plugin/guest.h"

#define PROT_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)

struct area {
	struct address_range range;
	int protection;
};

/* A tree of struct area. */
static void *areas;
static struct address_range vdso;

static struct address_range whole_pages(uint64_t address, uint64_t size)
{
	return (struct address_range){ address & -(uint64_t)QEMU_PAGE_SIZE,
				       roundup(address + size, QEMU_PAGE_SIZE) };
}

static void split_at(uint64_t address)
{
	struct area *lower = ranges_find(&areas, address), upper;

	if (!lower || lower->range.start == address)
		return;
	upper = *lower;
	upper.range.start = lower->range.end = address;
	ranges_add(&areas, &upper, sizeof(upper));
}

/* A @protection of 0 unmaps. */
static void set_protection(struct address_range range, int protection)
{
	if (range.start >= range.end)
		return;
	split_at(range.start);
	split_at(range.end);
	ranges_remove(&areas, range);
	if (protection)
		ranges_add(&areas, &(struct area){ range, protection }, sizeof(struct area));
}

int pages_protection(uint64_t address)
{
	const struct area *area = ranges_find(&areas, address);

	return area ? area->protection : 0;
}

bool pages_is_vdso(uint64_t address)
{
	return address >= vdso.start && address < vdso.end;
}

struct address_range pages_vdso(void)
{
	return vdso;
}

void pages_after_syscall(const struct guest_call *call, uint64_t result)
{
	const uint64_t *arguments = call->arguments;
	int protection = PROT_MAPPED | (int)(arguments[2] & PROT_ACCESS);

	switch (call->kind) {
	case SYSCALL_MMAP:
		set_protection(whole_pages(result, arguments[1]), protection);
		break;
	case SYSCALL_MPROTECT:
		set_protection(whole_pages(arguments[0], arguments[1]), protection);
		break;
	case SYSCALL_MREMAP:
		protection = pages_protection(arguments[0]);
		set_protection(whole_pages(arguments[0], arguments[1]), 0);
		set_protection(whole_pages(result, arguments[2]), protection);
		break;
	default:
		break;
	}
}

/* Once the call has ended, another thread may already have mapped something else there. */
void pages_before_syscall(const struct guest_call *call)
{
	if (call->kind == SYSCALL_MUNMAP && call->arguments[0] % QEMU_PAGE_SIZE == 0)
		set_protection(whole_pages(call->arguments[0], call->arguments[1]), 0);
}

/* From the file @fd, or if that is -1 from the program's memory. */
static bool read_at(int fd, uint64_t place, void *to, size_t size)
{
	return fd < 0 ? interface_read_memory(place, to, size) :
			pread(fd, to, size, (off_t)place) == (ssize_t)size;
}

/*
 * Adds the segments of the ELF file whose header is at @start for read_at(), and returns their end.
 * They are placed by @entry, the address of its entry point, or without that by the header.
 */
static uint64_t add_elf(int fd, uint64_t start, uint64_t entry)
{
	uint64_t bias = 0, end = 0;
	Elf64_Phdr segment;
	Elf64_Ehdr elf;

	if (!read_at(fd, start, &elf, sizeof(elf)))
		return 0;
	for (unsigned int i = 0; i < elf.e_phnum; i++) {
		struct address_range range;

		if (!read_at(fd, start + elf.e_phoff + i * sizeof(segment), &segment,
			     sizeof(segment)) ||
		    segment.p_type != PT_LOAD)
			continue;
		if (!end)
			bias = entry ? entry - elf.e_entry : start - segment.p_vaddr;
		range = whole_pages(bias + segment.p_vaddr, segment.p_memsz);
		set_protection(range, PROT_MAPPED | (segment.p_flags & PF_R ? PROT_READ : 0) |
					      (segment.p_flags & PF_W ? PROT_WRITE : 0) |
					      (segment.p_flags & PF_X ? PROT_EXEC : 0));
		end = range.end;
	}
	return end;
}

/* A program's headers need not be in its memory, unlike those of the loader and the vDSO. */
static void add_program(uint64_t entry)
{
	int fd = open(program_path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	add_elf(fd, 0, entry);
	close(fd);
}

static uint64_t next_word(uint64_t *address)
{
	uint64_t word = 0;

	interface_read_memory(*address, &word, sizeof(word));
	*address += sizeof(word);
	return word;
}

void pages_start(uint64_t stack_pointer)
{
	uint64_t at = stack_pointer, count = next_word(&at);

	/* The auxiliary vector comes after the arguments and the environment. */
	at += (count + 1) * sizeof(uint64_t);
	while (next_word(&at))
		;
	for (uint64_t type; (type = next_word(&at)) != AT_NULL;) {
		uint64_t value = next_word(&at);

		if (type == AT_ENTRY)
			add_program(value);
		if (type == AT_BASE && value)
			add_elf(-1, value, 0);
		if (type == AT_SYSINFO_EHDR)
			vdso = (struct address_range){ value, add_elf(-1, value, 0) };
	}
	/* Its header calls it writable, but only so that QEMU can relocate it. */
	set_protection(vdso, PROT_MAPPED | PROT_READ | PROT_EXEC);
}
