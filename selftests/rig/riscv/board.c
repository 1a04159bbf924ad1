// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The components of the board. Documentation/guest.md describes the parts. */
#include <libfdt.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "model.h"

#define NR_CLUSTERS 2
/* Phandles, well above QEMU's own. */
#define INPUT_PHANDLE(address, port) (0x10000 + (address) / COMPONENT_BYTES * 8 + (port))
#define CORESIGHT_ADDRESS	     (RISCV_WINDOW_BASE + RISCV_WINDOW_SIZE)

static const struct part {
	const char *name;
	unsigned int encoder_traits;
	enum kind output;
	unsigned int output_traits;
} parts[] = {
	{ "ram", 0, RAM_SINK, 0 },
	{ "funnel", 0, FUNNEL, 0 },
	{ "sram", 0, RAM_SINK, SRAM },
	{ "minimal", MINIMAL, RAM_SINK, 0 },
	{ "clogged", 0, RAM_SINK, CLOGGED },
	{ "fixed", 0, RAM_SINK, FIXED },
	{ "stuck", STUCK, RAM_SINK, 0 },
	{ "e-trace", E_TRACE, RAM_SINK, 0 },
	{ "pre-1.0", BEFORE_1_0, 0, 0 },
	{ "coresight", 0, ATB_BRIDGE, 0 },
	{ "no-trace", 0, 0, 0 },
};

pthread_mutex_t board_lock = PTHREAD_MUTEX_INITIALIZER;
struct hart *harts;
int nr_harts;
struct component *components;
int nr_components;

/* Linux gives the number 0 to the hart that boots. That is hart 1, to catch who confuses them. */
struct hart *hart_of_cpu(int cpu)
{
	return &harts[cpu < 2 && nr_harts > 1 ? !cpu : cpu];
}

static struct component *add(enum kind kind, unsigned int traits, struct component *output,
			     unsigned int port)
{
	struct component *component = &components[nr_components];

	*component = (struct component){
		.kind = kind,
		.traits = traits,
		.address = RISCV_WINDOW_BASE + (u64)nr_components++ * COMPONENT_BYTES,
		.output = output,
		.port = port,
	};
	component_reset(component);
	return component;
}

/* Even and odd CPUs have a funnel each, and a third joins those two. */
static struct component *funnel_for(int cpu)
{
	static struct component *top, *clusters[NR_CLUSTERS];
	int cluster = cpu % NR_CLUSTERS;

	if (!top)
		top = add(FUNNEL, 0, add(RAM_SINK, 0, NULL, 0), 0);
	if (!clusters[cluster])
		clusters[cluster] = add(FUNNEL, 0, top, cluster);
	return clusters[cluster];
}

static void equip(int cpu, const struct part *part)
{
	struct hart *hart = hart_of_cpu(cpu);

	hart->id = (int)(hart - harts);
	hart->cpu = cpu;
	if (part->output == FUNNEL)
		hart->encoder = add(ENCODER, 0, funnel_for(cpu), cpu / NR_CLUSTERS);
	else if (part->output)
		hart->encoder = add(ENCODER, part->encoder_traits,
				    add(part->output, part->output_traits, NULL, 0), 0);
	else if (part->encoder_traits)
		hart->encoder = add(ENCODER, part->encoder_traits, NULL, 0);
	if (hart->encoder)
		hart->encoder->hart = hart;
}

static const struct part *find_part(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (!strcmp(parts[i].name, name))
			return &parts[i];
	return NULL;
}

/* @names has a part for each CPU, between commas. The last holds for all the rest. */
int board_build(const char *names, int count)
{
	__autofree char *copy = xstrdup(names);
	const char *name = "";
	char *rest = copy;

	nr_harts = count;
	harts = xcalloc(count, sizeof(*harts));
	components = xcalloc(2 * count + NR_CLUSTERS + 2, sizeof(*components));
	for (int cpu = 0; cpu < count; cpu++) {
		name = strsep(&rest, ",") ?: name;
		if (!find_part(name))
			return fail("the trace model has no part called '%s'", name);
		equip(cpu, find_part(name));
	}
	return 0;
}

static int checked(int result)
{
	if (result < 0)
		die("cannot extend the device tree: %s", fdt_strerror(result));
	return result;
}

static int child(void *fdt, int parent, const char *name)
{
	int node = fdt_subnode_offset(fdt, parent, name);

	return node >= 0 ? node : checked(fdt_add_subnode(fdt, parent, name));
}

static int add_endpoint(void *fdt, int node, const char *direction, unsigned int number)
{
	__autofree char *name = xasprintf("port@%u", number);
	int ports = child(fdt, node, direction), port;

	checked(fdt_setprop_u32(fdt, ports, "#address-cells", 1));
	checked(fdt_setprop_u32(fdt, ports, "#size-cells", 0));
	port = child(fdt, ports, name);
	checked(fdt_setprop_u32(fdt, port, "reg", number));
	return child(fdt, port, "endpoint");
}

static int add_device(void *fdt, const char *kind, u64 address, const char *compatible)
{
	__autofree char *name = xasprintf("%s@%llx", kind, address);
	int node = child(fdt, checked(fdt_path_offset(fdt, "/soc")), name);
	fdt64_t range[] = { cpu_to_fdt64(address), cpu_to_fdt64(COMPONENT_BYTES) };

	checked(fdt_setprop(fdt, node, "reg", range, sizeof(range)));
	checked(fdt_setprop_string(fdt, node, "compatible", compatible));
	return node;
}

/* Each change moves the nodes after it, so none is remembered. */
static int node_of(void *fdt, const struct component *component)
{
	int node = add_device(fdt, "trace", component->address, "qemu,trace-component");

	checked(fdt_appendprop_string(fdt, node, "compatible", "riscv,trace-component"));
	return node;
}

static u32 phandle_of(void *fdt, const struct hart *hart)
{
	__autofree char *path = xasprintf("/cpus/cpu@%d", hart->id);

	return fdt_get_phandle(fdt, checked(fdt_path_offset(fdt, path)));
}

/* As in the binding's example, an input has no link back. */
static void describe_link(void *fdt, const struct component *from)
{
	u64 address = from->output ? from->output->address : CORESIGHT_ADDRESS;
	u32 phandle = INPUT_PHANDLE(address, from->port);
	int node = from->output ? node_of(fdt, from->output) :
				  add_device(fdt, "etr", address, "arm,coresight-tmc");

	checked(fdt_setprop_u32(fdt, add_endpoint(fdt, node, "in-ports", from->port), "phandle",
				phandle));
	checked(fdt_setprop_u32(fdt, add_endpoint(fdt, node_of(fdt, from), "out-ports", 0),
				"remote-endpoint", phandle));
}

void board_describe(void *fdt)
{
	int firmware = child(fdt, checked(fdt_path_offset(fdt, "/chosen")), "opensbi-config");

	checked(fdt_setprop_string(fdt, firmware, "compatible", "opensbi,config"));
	checked(fdt_setprop_u32(fdt, firmware, "cold-boot-harts", phandle_of(fdt, hart_of_cpu(0))));

	/* A new node goes before its siblings. */
	for (int i = nr_components - 1; i >= 0; i--)
		node_of(fdt, &components[i]);
	for (int i = 0; i < nr_components; i++) {
		const struct component *component = &components[i];
		int node = node_of(fdt, component);

		if (component->hart)
			checked(fdt_setprop_u32(fdt, node, "cpus",
						phandle_of(fdt, component->hart)));
		if (component->output || component->kind == ATB_BRIDGE)
			describe_link(fdt, component);
	}
}
