// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "record/host/processor.h"
#include "simple-pt.h"

static bool is_trace_component(const char *path)
{
	__autofclose FILE *file = fopen(path, "re");
	__autofree char *name = NULL;
	size_t size = 0;

	while (file && getdelim(&name, &size, '\0', file) > 0)
		if (!strcmp(name, "riscv,trace-component") || has_prefix(name, "sifive,trace-"))
			return true;
	return false;
}

size_t topology_count_components(void)
{
	__cleanup(globfree) glob_t found = {};
	size_t count = 0;

	glob("/sys/bus/platform/devices/*/of_node/compatible", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		count += is_trace_component(found.gl_pathv[i]);
	return count;
}

static const char *kind_name(u64 kind)
{
	static const char *const names[] = {
		[SIMPLE_PT_COMPONENT_ENCODER] = "encoder",
		[SIMPLE_PT_COMPONENT_FUNNEL] = "funnel",
		[SIMPLE_PT_COMPONENT_RAM_SINK] = "RAM sink",
		[SIMPLE_PT_COMPONENT_PIB_SINK] = "PIB sink",
		[SIMPLE_PT_COMPONENT_ATB_BRIDGE] = "ATB bridge",
	};

	return kind < ARRAY_SIZE(names) && names[kind] ? names[kind] : "component";
}

static void describe_component(FILE *out, struct simple_pt_component *component)
{
	bool is_driven = component->flags & SIMPLE_PT_COMPONENT_DRIVEN;

	fprintf(out, "  %#llx: %s", component->address, kind_name(component->kind));
	if (component->flags & SIMPLE_PT_COMPONENT_HAS_CPU)
		fprintf(out, " of CPU %llu", component->cpu);
	if (component->flags & SIMPLE_PT_COMPONENT_HAS_VERSION)
		fprintf(out, ", version %llu.%llu", component->major, component->minor);
	if (component->output)
		fprintf(out, ", into %#llx", component->output);
	if (component->sram_size)
		fprintf(out, ", with %llu bytes of SRAM", component->sram_size);
	else if (component->kind == SIMPLE_PT_COMPONENT_RAM_SINK && is_driven)
		fputs(", into system memory", out);
	fputc('\n', out);

	if (component->clock_hz)
		fprintf(out, "    timer: %llu bits at %.1f MHz\n", component->clock_bits,
			(double)component->clock_hz / 1e6);
	if (*component->refused)
		fprintf(out, "    refused: %s\n", make_printable(component->refused));
	if (*component->problem || !is_driven)
		fprintf(out, "    %s: %s\n", is_driven ? "failed" : "not driven",
			*component->problem ? make_printable(component->problem) :
					      "no usable encoder has a way through it");
}

void topology_describe(FILE *out)
{
	__autoclose int fd = open(SIMPLE_PT_DEVICE, O_RDONLY | O_CLOEXEC);
	size_t count = topology_count_components();

	if (!count) {
		fputs("trace hardware: none; the device tree has no trace components\n", out);
		return;
	}
	fprintf(out, "trace hardware: RISC-V trace, %zu component%s%s\n", count, plural(count),
		fd < 0 ? "; the module can tell more" : "");
	for (u64 index = 0; fd >= 0; index++) {
		struct simple_pt_component component = { .size = sizeof(component),
							 .index = index };

		if (ioctl(fd, SIMPLE_PT_GET_COMPONENT, &component))
			break;
		describe_component(out, &component);
	}
}
