// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libkdumpfile/kdumpfile.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/unaligned.h"
#include "lib/format/crash/vmcore.h"

#define PAGE 4096

/* A cross build may have only the header. */
#ifndef KDUMPFILE_SONAME
#define KDUMPFILE_SONAME "libkdumpfile.so"
#endif

/* Loaded on demand, because linking it would load six more libraries at each start of spt. */
static void *_Atomic library;

#define CALL(function, ...) ((typeof(function) *)dlsym(library, #function))(__VA_ARGS__)

static bool read_pages(struct vmcore *vmcore, kdump_addrspace_t space, u64 address, u8 *bytes,
		       size_t size)
{
	bool any = !size;

	for (size_t part; size; address += part, bytes += part, size -= part) {
		size_t done = part = min(size, (size_t)(PAGE - address % PAGE));

		if (CALL(kdump_read, vmcore->context, space, address, bytes, &done) == KDUMP_OK) {
			any = true;
		} else {
			memset(bytes, 0, part);
			vmcore->failures++;
		}
	}
	return any;
}

bool vmcore_read(struct vmcore *vmcore, u64 address, void *bytes, size_t size)
{
	return read_pages(vmcore, KDUMP_KVADDR, address, bytes, size);
}

bool vmcore_read_physical(struct vmcore *vmcore, u64 address, void *bytes, size_t size)
{
	return read_pages(vmcore, KDUMP_MACHPHYSADDR, address, bytes, size);
}

static bool read_memory(const struct kernel_memory *memory, u64 address, void *bytes, size_t size)
{
	bool any = vmcore_read(container_of(memory, struct vmcore, memory), address, bytes, size);

	errno = ENODATA;
	return any;
}

u64 vmcore_number(struct vmcore *vmcore, u64 address, size_t size)
{
	u8 bytes[sizeof(u64)];

	vmcore_read(vmcore, address, bytes, size);
	return get_le(bytes, size);
}

void vmcore_structure(struct vmcore *vmcore, u64 address, void *structure, size_t known_size)
{
	memset(structure, 0, known_size);
	vmcore_read(vmcore, address, structure, min(vmcore_word(vmcore, address), (u64)known_size));
}

char *vmcore_note(struct vmcore *vmcore, const char *key)
{
	char *text;

	return CALL(kdump_vmcoreinfo_line, vmcore->context, key, &text) == KDUMP_OK ? text : NULL;
}

u64 vmcore_symbol(struct vmcore *vmcore, const char *name)
{
	kdump_addr_t address;

	return CALL(kdump_vmcoreinfo_symbol, vmcore->context, name, &address) == KDUMP_OK ?
		       address :
		       0;
}

static bool is_x86_64(struct vmcore *vmcore)
{
	kdump_attr_t arch;

	return CALL(kdump_get_attr, vmcore->context, KDUMP_ATTR_ARCH_NAME, &arch) == KDUMP_OK &&
	       !strcmp(arch.val.string, KDUMP_ARCH_X86_64);
}

int vmcore_open(struct vmcore *vmcore, const char *path)
{
	kdump_attr_t system = { .type = KDUMP_STRING, .val.string = "linux" };

	*vmcore = (struct vmcore){ { read_memory, .machine = EM_X86_64 },
				   path,
				   .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	if (vmcore->fd < 0)
		return fail("cannot read %s: %m", path);
	library = library ?: dlopen(KDUMPFILE_SONAME, RTLD_NOW);
	if (!library)
		return fail("%s; install libkdumpfile to read crash dumps", dlerror());
	vmcore->context = CALL(kdump_new);
	if (!vmcore->context)
		return fail("%s: out of memory; " MORE_MEMORY, path);
	if (CALL(kdump_open_fdset, vmcore->context, 1, &vmcore->fd) != KDUMP_OK ||
	    CALL(kdump_set_attr, vmcore->context, KDUMP_ATTR_OSTYPE, &system) != KDUMP_OK)
		return fail(
			"%s is not a crash dump that can be read: %s; give a copy of /proc/vmcore or makedumpfile's output, after 'makedumpfile -R' if that is flattened",
			path, CALL(kdump_get_err, vmcore->context));
	return is_x86_64(vmcore) ?
		       0 :
		       fail("%s is not of an x86-64 machine, and only those can be read", path);
}

void vmcore_close(struct vmcore *vmcore)
{
	if (vmcore->context)
		CALL(kdump_free, vmcore->context);
	close_indirect(&vmcore->fd);
}
