// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the components in the device tree, and each encoder's path to a sink.  A component that
 * cannot be driven stays in the list with the reason, to help with bringing up the hardware.
 * Context: process, unless a function says otherwise.
 */
#include <linux/device.h>
#include <linux/ioport.h>
#include <linux/of_address.h>
#include <linux/of_graph.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "riscv.h"

#define COMPONENT_SIZE SZ_4K
/* The most components between a hart and its sink.  This also ends any cycle in the graph. */
#define MAX_DISTANCE 8

#define BEFORE_1_0 "its registers are from before version 1.0, which spt does not drive"

LIST_HEAD(rv_components);

static DEFINE_PER_CPU(struct rv_component *, encoders);

/* An entry with data is for hardware from before version 1.0, and the data is its kind. */
static const struct of_device_id bindings[] = {
	{ .compatible = "riscv,trace-component" },
	{ .compatible = "sifive,trace-encoder0", .data = (void *)SIMPLE_PT_COMPONENT_ENCODER },
	{ .compatible = "sifive,trace-funnel0", .data = (void *)SIMPLE_PT_COMPONENT_FUNNEL },
	{}
};

/* Returns NULL unless @cpu has an encoder that is driven.  Context: any. */
struct rv_component *rv_encoder_of(unsigned int cpu)
{
	return per_cpu(encoders, cpu);
}

static bool is_usable(const struct rv_component *component, u64 kind)
{
	return component->report.kind == kind && !component->report.problem[0];
}

static bool take_registers(struct rv_component *component)
{
	u64 address = component->report.address;
	void __iomem *base;

	if (!address)
		return rv_reject(component, "the device tree gives it no address");
	if (!request_mem_region(address, COMPONENT_SIZE, KBUILD_MODNAME))
		return rv_reject(component, "another driver has it");
	base = ioremap(address, COMPONENT_SIZE);
	if (base && !(readl(base + TR_CONTROL) & TR_CONTROL_ENABLE)) {
		component->base = base;
		return true;
	}
	if (base)
		iounmap(base);
	release_mem_region(address, COMPONENT_SIZE);
	return rv_reject(component, base ? "it is tracing for someone else, such as a debugger" :
					   "there is no memory to map it");
}

static bool identify(struct rv_component *component)
{
	struct simple_pt_component *report = &component->report;
	u32 implementation;

	if (!take_registers(component))
		return false;
	if (!rv_reset(component))
		return rv_reject(component, "%s", component->fault);
	implementation = rv_read(component, TR_IMPL);
	report->flags |= SIMPLE_PT_COMPONENT_HAS_VERSION;
	report->major = FIELD_GET(TR_IMPL_MAJOR, implementation);
	report->minor = FIELD_GET(TR_IMPL_MINOR, implementation);
	if (!report->major) {
		report->minor = 0;
		return rv_reject(component, BEFORE_1_0);
	}
	if (report->major > 1)
		return rv_reject(component, "spt knows only version 1 of its registers");
	report->kind = FIELD_GET(TR_IMPL_TYPE, implementation);
	component->control = TR_CONTROL_ACTIVE;

	switch (report->kind) {
	case SIMPLE_PT_COMPONENT_ENCODER:
		return rv_encoder_discover(component);
	case SIMPLE_PT_COMPONENT_FUNNEL:
		return true;
	case SIMPLE_PT_COMPONENT_RAM_SINK:
		INIT_LIST_HEAD(&component->sink.chain);
		INIT_LIST_HEAD(&component->sink.encoders);
		return rv_sink_discover(component);
	default:
		return rv_reject(component, "spt drives only RAM sinks");
	}
}

static int add_component(struct device_node *node, const struct of_device_id *binding)
{
	struct rv_component *component = kzalloc(sizeof(*component), GFP_KERNEL);
	struct device_node *hart;
	struct resource range;
	int cpu;

	if (!component)
		return -ENOMEM;
	list_add_tail(&component->link, &rv_components);
	INIT_LIST_HEAD(&component->member);
	component->node = of_node_get(node);
	component->report.kind = (uintptr_t)binding->data;
	if (!of_address_to_resource(node, 0, &range))
		component->report.address = range.start;

	hart = of_parse_phandle(node, "cpus", 0);
	cpu = hart ? of_cpu_node_to_id(hart) : -ENODEV;
	of_node_put(hart);
	if (cpu >= 0) {
		component->report.flags |= SIMPLE_PT_COMPONENT_HAS_CPU;
		component->report.cpu = cpu;
	}

	if (binding->data)
		rv_reject(component, BEFORE_1_0);
	else
		identify(component);
	return 0;
}

/*
 * Returns the node that output @index of @node leads to, and sets @port to the input there.  The
 * caller must put the node.
 */
static struct device_node *follow_output(struct device_node *node, unsigned int index,
					 unsigned int *port)
{
	struct device_node *ports = of_get_child_by_name(node, "out-ports");
	struct device_node *near = NULL, *far = NULL;
	struct of_endpoint input = {};

	do {
		near = ports ? of_graph_get_next_endpoint(ports, near) : NULL;
	} while (near && index--);
	if (near)
		far = of_graph_get_remote_endpoint(near);
	of_node_put(near);
	of_node_put(ports);
	if (far)
		of_graph_parse_endpoint(far, &input);
	*port = input.port;
	/* From the endpoint to its port, to "in-ports", and to their owner. */
	return of_get_next_parent(of_get_next_parent(of_get_next_parent(far)));
}

static struct rv_component *component_of(const struct device_node *node)
{
	struct rv_component *component;

	for_each_component(component) {
		if (component->node == node)
			return component;
	}
	return NULL;
}

/*
 * Rejects @component, whose output @node is other hardware, and names where that ends.  Puts @node.
 */
static void reject_foreign_output(struct rv_component *component, struct device_node *node)
{
	struct device_node *next;
	const char *compatible = "";
	unsigned int distance, port;

	for (distance = 0; distance < MAX_DISTANCE; distance++) {
		next = follow_output(node, 0, &port);
		if (!next)
			break;
		of_node_put(node);
		node = next;
	}
	of_property_read_string(node, "compatible", &compatible);
	rv_reject(component, "it leads to the %s %pOFP (%s), which spt does not drive",
		  strstr(compatible, "coresight") ? "CoreSight sink" : "device", node, compatible);
	of_node_put(node);
}

/* Chooses the first output that leads to a usable sink, and returns that sink or NULL. */
static struct rv_component *route(struct rv_component *component, unsigned int distance)
{
	struct device_node *node, *foreign = NULL;
	struct rv_component *ram = NULL;
	unsigned int index, port;

	if (is_usable(component, SIMPLE_PT_COMPONENT_RAM_SINK))
		return component;
	for (index = 0; !ram && distance < MAX_DISTANCE; index++) {
		node = follow_output(component->node, index, &port);
		if (!node)
			break;
		if (!component_of(node)) {
			of_node_put(foreign);
			foreign = node;
			continue;
		}
		component->output = component_of(node);
		component->port = port;
		component->report.output = component->output->report.address;
		of_node_put(node);
		ram = route(component->output, distance + 1);
	}
	if (foreign && !ram)
		reject_foreign_output(component, foreign);
	else
		of_node_put(foreign);
	return !distance || is_usable(component, SIMPLE_PT_COMPONENT_FUNNEL) ? ram : NULL;
}

static bool find_sink(struct rv_component *encoder)
{
	struct rv_component *ram = route(encoder, 0);

	if (!is_usable(encoder, SIMPLE_PT_COMPONENT_ENCODER))
		return false;
	if (!(encoder->report.flags & SIMPLE_PT_COMPONENT_HAS_CPU))
		return rv_reject(encoder, "the device tree gives it no CPU that the kernel has");
	if (!ram)
		return rv_reject(encoder, "its trace reaches no usable RAM sink");
	encoder->encoder.sink = ram;
	return true;
}

static unsigned int count_encoders(const struct rv_component *ram)
{
	const struct rv_component *component;
	unsigned int count = 0;

	for_each_component(component)
		count += is_usable(component, SIMPLE_PT_COMPONENT_ENCODER) &&
			 component->encoder.sink == ram;
	return count;
}

/* Puts all that @component feeds into the chain of @ram. */
static void extend_chain(struct rv_component *ram, const struct rv_component *component)
{
	struct rv_component *output = component->output;

	output->inputs |= BIT(component->port % BITS_PER_TYPE(output->inputs));
	if (!list_empty(&output->member))
		return;
	if (output != ram) {
		extend_chain(ram, output);
		rv_timer_discover(output);
	}
	list_add_tail(&output->member, &ram->sink.chain);
}

static bool connect(struct rv_component *encoder)
{
	struct rv_component *ram = encoder->encoder.sink;

	if (rv_encoder_of(encoder->report.cpu))
		return rv_reject(encoder, "its CPU has another encoder");
	if (!rv_encoder_name_source(encoder, count_encoders(ram) > 1))
		return false;
	extend_chain(ram, encoder);
	rv_timer_discover(encoder);
	list_add_tail(&encoder->member, &ram->sink.encoders);
	per_cpu(encoders, encoder->report.cpu) = encoder;
	return true;
}

static void connect_all(void)
{
	struct rv_component *component;

	for_each_component(component)
		find_sink(component);
	for_each_component(component) {
		if (is_usable(component, SIMPLE_PT_COMPONENT_ENCODER))
			connect(component);
	}
	rv_timers_measure();
	for_each_component(component) {
		if (rv_is_driven(component, SIMPLE_PT_COMPONENT_RAM_SINK)) {
			rv_encoders_agree(component);
			rv_timers_agree(component);
		} else if (component->base && list_empty(&component->member)) {
			rv_write(component, TR_CONTROL, 0);
		}
	}
}

/* Succeeds even if nothing can be driven, so that the reasons can be asked for. */
int rv_topology_probe(struct simple_pt_refusal *why)
{
	const struct of_device_id *binding;
	struct device_node *node;

	for_each_matching_node_and_match(node, bindings, &binding) {
		if (of_device_is_available(node) && add_component(node, binding)) {
			of_node_put(node);
			rv_topology_remove();
			return spt_refuse(why, -ENOMEM, "no memory");
		}
	}
	if (list_empty(&rv_components))
		return spt_refuse(why, -ENODEV, "the device tree has no trace components");
	connect_all();
	return 0;
}

void rv_topology_remove(void)
{
	struct rv_component *component, *next;

	list_for_each_entry_safe(component, next, &rv_components, link) {
		if (component->report.kind == SIMPLE_PT_COMPONENT_RAM_SINK)
			put_device(component->sink.device);
		if (component->base) {
			rv_deactivate(component);
			iounmap(component->base);
			release_mem_region(component->report.address, COMPONENT_SIZE);
		}
		of_node_put(component->node);
		list_del(&component->link);
		kfree(component);
	}
}

int rv_topology_describe(u64 index, struct simple_pt_component *report)
{
	const struct rv_component *component;

	for_each_component(component) {
		const char *fault = READ_ONCE(component->fault);

		if (index--)
			continue;
		*report = component->report;
		if (rv_is_driven(component, report->kind))
			report->flags |= SIMPLE_PT_COMPONENT_DRIVEN;
		if (fault && !report->problem[0])
			strscpy(report->problem, fault, sizeof(report->problem));
		return 0;
	}
	return -ENOENT;
}
