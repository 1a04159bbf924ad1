// SPDX-License-Identifier: GPL-2.0
/* A RAM sink's settings and its memory. */
#include <linux/dma-mapping.h>
#include <linux/log2.h>
#include <linux/of_device.h>
#include <linux/of_platform.h>
#include <linux/platform_device.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "riscv.h"

#define CONTROL_SETTINGS                                                             \
	(RAM_CONTROL_SYSTEM_MEMORY | RAM_CONTROL_STOP_ON_WRAP | RAM_CONTROL_FORMAT | \
	 RAM_CONTROL_ASYNC)

/* A sink is copied with interrupts off, which limits its size. */
#define MAX_SIZE SZ_4M

static u64 read_address(const struct rv_component *ram, unsigned int offset)
{
	return (u64)rv_read(ram, offset + sizeof(u32)) << 32 | rv_read(ram, offset);
}

/* Returns the address that reads back, which may have been rounded or ignored. */
static u64 write_address(const struct rv_component *ram, unsigned int offset, u64 address)
{
	rv_write(ram, offset + sizeof(u32), upper_32_bits(address));
	rv_write(ram, offset, lower_32_bits(address));
	return read_address(ram, offset);
}

static bool discover_system_memory(struct rv_component *ram)
{
	u64 highest = write_address(ram, RAM_START, U64_MAX << 2);
	struct platform_device *platform;

	if (highest == write_address(ram, RAM_START, 0)) {
		rv_note_refusal(ram, "trRamStart");
		return rv_reject(ram, "it can only write at %#llx, and spt must choose the memory",
				 highest);
	}
	platform = of_find_device_by_node(ram->node);
	if (!platform)
		return rv_reject(ram, "it is on no bus that the kernel knows");
	ram->sink.device = &platform->dev;
	/* We bind no driver: it would be deferred until all linked devices had drivers. */
	if (of_dma_configure(ram->sink.device, ram->node, true) ||
	    dma_set_mask_and_coherent(ram->sink.device, GENMASK_ULL(__fls(highest), 0)))
		return rv_reject(ram, "it cannot reach the kernel's memory");
	return true;
}

static bool discover_sram(struct rv_component *ram)
{
	struct rv_sink *sink = &ram->sink;

	sink->start = write_address(ram, RAM_START, 0);
	sink->limit = write_address(ram, RAM_LIMIT, sink->start + MAX_SIZE - sizeof(u32));
	sink->size = sink->limit + sizeof(u32) - sink->start;
	if (sink->limit <= sink->start || sink->size > MAX_SIZE)
		return rv_reject(ram, "its SRAM goes from %#llx to %#llx", sink->start,
				 sink->limit);
	ram->report.sram_size = sink->size;
	return true;
}

/* For discovery only.  System memory is preferred to SRAM, because it is larger. */
bool rv_sink_discover(struct rv_component *ram)
{
	u32 implementation = rv_read(ram, TR_IMPL);
	bool system_memory = implementation & RAM_IMPL_HAS_SYSTEM_MEMORY;

	if (!system_memory && !(implementation & RAM_IMPL_HAS_SRAM))
		return rv_reject(ram, "it has neither SRAM nor a way to system memory");
	if (!rv_ask(ram, "trRamMode", TR_CONTROL, RAM_CONTROL_SYSTEM_MEMORY, system_memory) ||
	    !rv_ask(ram, "trRamStopOnWrap", TR_CONTROL, RAM_CONTROL_STOP_ON_WRAP, 0) ||
	    !rv_ask(ram, "trRamMemFormat", TR_CONTROL, RAM_CONTROL_FORMAT, 0))
		return rv_reject(ram, "it will not write plain bytes round and round");
	/* Optional: N-Trace aligns with idle bytes, which do no harm at any frequency. */
	rv_ask(ram, "trRamAsyncFreq", TR_CONTROL, RAM_CONTROL_ASYNC, 0);
	ram->control = TR_CONTROL_ACTIVE | (rv_read(ram, TR_CONTROL) & CONTROL_SETTINGS);
	return system_memory ? discover_system_memory(ram) : discover_sram(ram);
}

/* Allocates as much as the ring could hold, or less if memory is short.  Context: process. */
int rv_sink_allocate(struct rv_component *ram, u64 ring_size)
{
	struct rv_sink *sink = &ram->sink;
	dma_addr_t address;
	size_t size;

	if (!sink->device) {
		sink->memory = kvmalloc(sink->size, GFP_KERNEL);
		return sink->memory ? 0 : -ENOMEM;
	}
	size = roundup_pow_of_two(clamp_t(u64, ring_size, PAGE_SIZE, MAX_SIZE));
	for (; size >= PAGE_SIZE; size /= 2) {
		struct page *page = dma_alloc_pages(sink->device, size, &address, DMA_FROM_DEVICE,
						    GFP_KERNEL | __GFP_NOWARN);

		if (page) {
			/*
			 * Flush the zeroed pages, or their dirty cache lines would overwrite trace.
			 */
			dma_sync_single_for_device(sink->device, address, size, DMA_FROM_DEVICE);
			sink->memory = page_address(page);
			sink->allocated = size;
			sink->start = address;
			return 0;
		}
	}
	return -ENOMEM;
}

/* The sink's encoders must be disabled.  Context: process. */
void rv_sink_free(struct rv_component *ram)
{
	struct rv_sink *sink = &ram->sink;

	if (!sink->memory)
		return;
	if (!sink->device)
		kvfree(sink->memory);
	else if (ram->fault && !rv_deactivate(ram))
		dev_err(sink->device, "cannot be stopped, so its memory is never freed\n");
	else
		dma_free_pages(sink->device, sink->allocated, virt_to_page(sink->memory),
			       sink->start, DMA_FROM_DEVICE);
	sink->memory = NULL;
}

/* The sink may round the limit down to its own word size, or to a smaller power of two. */
static bool set_up_limit(struct rv_component *ram)
{
	struct rv_sink *sink = &ram->sink;
	u64 limit;

	if (!sink->device)
		return write_address(ram, RAM_LIMIT, sink->limit) == sink->limit;
	limit = write_address(ram, RAM_LIMIT, sink->start + sink->allocated - sizeof(u32));
	if (limit <= sink->start || limit >= sink->start + sink->allocated)
		return false;
	sink->size = roundup_pow_of_two(limit + sizeof(u32) - sink->start);
	return sink->start + sink->size - limit <= RAM_MAX_WORD_SIZE;
}

/* @ram is active and disabled, and has its memory. */
bool rv_sink_set_up(struct rv_component *ram)
{
	if (!rv_set(ram, TR_CONTROL, ram->control, CONTROL_SETTINGS))
		return false;
	if (write_address(ram, RAM_START, ram->sink.start) != ram->sink.start)
		return rv_fail(ram, "trRamStart refused the address of its memory");
	return set_up_limit(ram) || rv_fail(ram, "trRamLimit refused the end of its memory");
}

/* This also clears the flag that says that it has wrapped. */
bool rv_sink_rewind(struct rv_component *ram)
{
	if (write_address(ram, RAM_WRITE_POINTER, ram->sink.start) != ram->sink.start)
		return rv_fail(ram, "trRamWP refused the address of its memory");
	return true;
}

/*
 * Brings the trace of a disabled sink into its @memory.  It ends at the offset @next, where it also
 * begins if it has @wrapped.
 */
bool rv_sink_fetch(struct rv_component *ram, size_t *next, bool *wrapped)
{
	u64 pointer = read_address(ram, RAM_WRITE_POINTER);
	struct rv_sink *sink = &ram->sink;
	size_t used;

	*wrapped = pointer & RAM_WRITE_POINTER_WRAPPED;
	*next = round_down(pointer, sizeof(u32)) - sink->start;
	if (*next >= sink->size)
		return rv_fail(ram, "trRamWP has left its memory");
	used = *wrapped ? sink->size : *next;
	if (sink->device) {
		/* The CPU never writes there, so nothing needs handing back. */
		dma_sync_single_for_cpu(sink->device, sink->start, used, DMA_FROM_DEVICE);
		return true;
	}
	if (write_address(ram, RAM_READ_POINTER, sink->start) != sink->start)
		return rv_fail(ram, "trRamRP refused the address of its memory");
	readsl(ram->base + RAM_DATA, sink->memory, used / sizeof(u32));
	return true;
}
