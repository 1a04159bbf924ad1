// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Single-range and ToPA output. The encoder's buffer plays the CPU's own: its bytes reach memory
 * late, and are lost when output halts. Each check returns why it sets Error, or NULL.
 */
#include <string.h>

#include "model.h"

/* How long before a region is full a single-entry part asks for its interrupt. */
#define EARLY_PMI_BYTES 512

#define TOPA_DEFINED (TOPA_END | TOPA_INT | TOPA_STOP | TOPA_SIZE | TOPA_ADDRESS)
#define NO_PAGE	     U64_MAX

/* A page of entries is read once, so edits made while tracing go unseen. */
static u64 read_entry(struct output *output)
{
	u64 address = output->table + output->index * sizeof(u64);
	u64 page = address & -PAGE_BYTES;

	if (page != output->cached_page) {
		machine->read_physical(page, output->cached_entries, PAGE_BYTES);
		output->cached_page = page;
	}
	return output->cached_entries[(address - page) / sizeof(u64)];
}

static const char *check_entry(const struct model_cpu *cpu, u64 entry)
{
	const struct output *output = &cpu->output;
	bool end = entry & TOPA_END;

	if (entry & ~TOPA_DEFINED)
		return "a ToPA entry has a reserved bit";
	if (end && (entry & (TOPA_INT | TOPA_STOP)))
		return "a ToPA entry has END with INT or STOP";
	if (end && output->index == 0)
		return "ToPA entry 0 has END";
	if (!has_cap(cpu, CAP_TOPA_MULTI) && output->index > 0 &&
	    (output->index > 1 || !end || (entry & TOPA_ADDRESS) != output->table))
		return "on this CPU, ToPA entry 1 must be an END to the same table";
	return NULL;
}

static const char *enter_topa_region(struct model_cpu *cpu)
{
	struct output *output = &cpu->output;
	u64 entry;

	if (output->table % PAGE_BYTES)
		return "the ToPA table is not aligned to 4 KiB";
	for (;;) {
		const char *flaw;

		entry = read_entry(output);
		flaw = check_entry(cpu, entry);
		if (flaw)
			return flaw;
		if (!(entry & TOPA_END))
			break;
		output->table = entry & TOPA_ADDRESS;
		output->index = 0;
	}
	output->region = entry & TOPA_ADDRESS;
	output->region_size = PAGE_BYTES << FIELD(TOPA_SIZE, entry);
	output->attributes = entry & (TOPA_INT | TOPA_STOP);
	if (output->region % output->region_size)
		return "a ToPA region is not aligned to its size";
	if (output->offset >= output->region_size)
		return "the offset is past the ToPA region's end";
	return NULL;
}

static const char *enter_single_range(struct model_cpu *cpu)
{
	struct output *output = &cpu->output;
	u64 mask = (u32)cpu->registers.output_mask;

	output->region = output->table;
	output->region_size = mask + 1;
	output->attributes = 0;
	if (mask & (mask + 1))
		return "the output mask has holes";
	if (output->region & mask)
		return "the output base and mask share bits";
	if (output->offset > mask)
		return "the offset is above the output mask";
	return NULL;
}

void output_start(struct model_cpu *cpu)
{
	struct output *output = &cpu->output;

	output_fence(cpu);
	output->table = cpu->registers.output_base;
	output->index = FIELD(OUTPUT_MASK_INDEX, cpu->registers.output_mask);
	output->offset = FIELD(OUTPUT_MASK_OFFSET, cpu->registers.output_mask);
	output->cached_page = NO_PAGE;
	if (trigger_en(cpu))
		output->flaw =
			has_ctl(cpu, CTL_TOPA) ? enter_topa_region(cpu) : enter_single_range(cpu);
}

/* Returns false if output halts. */
static bool leave_region(struct model_cpu *cpu)
{
	struct output *output = &cpu->output;

	if (output->attributes & TOPA_STOP) {
		cpu->registers.status |= STATUS_STOPPED;
		log_incident(cpu, INCIDENT_STOPPED, "the STOP region at %#llx is full",
			     output->region);
		return false;
	}
	output->offset = 0;
	if (has_ctl(cpu, CTL_TOPA)) {
		output->index++;
		output->flaw = enter_topa_region(cpu);
	}
	return true;
}

static void store(struct output *output, const u8 *bytes, u32 size)
{
	u64 address = output->region + output->offset;

	output->offset += size;
	if (!output->posting) {
		machine->write_physical(address, bytes, size);
		return;
	}
	for (u32 i = 0; i < size; i++) {
		output->posted[output->nr_posted].address = address + i;
		output->posted[output->nr_posted++].byte = bytes[i];
	}
}

/* Returns false if output halts. */
static bool write_bytes(struct model_cpu *cpu, const u8 *bytes, u32 size)
{
	u64 pmi_margin = has_cap(cpu, CAP_TOPA_MULTI) ? 0 : EARLY_PMI_BYTES;
	struct output *output = &cpu->output;

	while (size) {
		u32 part;

		if (output->flaw) {
			cpu->registers.status |= STATUS_ERROR;
			log_incident(cpu, INCIDENT_ERROR, "%s", output->flaw);
			return false;
		}
		part = min(size, output->region_size - output->offset);
		store(output, bytes, part);
		cpu->bytes_written += part;
		bytes += part;
		size -= part;
		if ((output->attributes & TOPA_INT) &&
		    output->offset + pmi_margin >= output->region_size) {
			output->attributes &= ~TOPA_INT;
			pmu_request_pmi(cpu);
		}
		if (output->offset == output->region_size && !leave_region(cpu))
			return false;
	}
	return true;
}

static void write_all_but(struct model_cpu *cpu, u32 kept)
{
	struct pt_encoder *encoder = &cpu->encoder;
	u32 size = encoder->length - kept;

	encoder->length = write_bytes(cpu, encoder->out, size) ? kept : 0;
	memmove(encoder->out, encoder->out + size, encoder->length);
}

void output_drain(struct model_cpu *cpu)
{
	if (cpu->encoder.length >= 2 * HELD_BYTES)
		write_all_but(cpu, HELD_BYTES);
}

void output_stop(struct model_cpu *cpu)
{
	struct registers *registers = &cpu->registers;
	struct output *output = &cpu->output;

	output_drain(cpu);
	output->posting = true;
	write_all_but(cpu, 0);
	output->posting = false;
	registers->output_base = output->table;
	registers->output_mask = output->offset << 32 | output->index << 7 | OUTPUT_MASK_ONES;

	if (cpu->pmu.skid && has_ctl(cpu, CTL_PRESERVE)) {
		cpu->pmu.skid = 0;
		registers->status |= STATUS_PEND_PMI;
	}
}

void output_fence(struct model_cpu *cpu)
{
	struct output *output = &cpu->output;

	for (u32 i = 0; i < output->nr_posted; i++)
		machine->write_physical(output->posted[i].address, &output->posted[i].byte, 1);
	output->nr_posted = 0;
}
