// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/base/message.h"
#include "tools/cli/irqs-off.h"
#include "tools/views/irqs-off.h"

#define DEFAULT_TOP 10

/* A CPU's flag passes from thread to thread, so all must be followed. */
static void decode_all_threads(struct input *input, struct irqs_off *irqs,
			       struct timeline *timeline, enum unit unit)
{
	const struct selection wanted = input->selection;

	input->selection.pids.list.count = 0;
	input->selection.tids.list.count = 0;
	input->selection.comms.count = 0;
	input_decode(input, irqs_off_init(irqs, &wanted, unit != UNIT_INSTRUCTIONS), timeline);
	input->selection = wanted;
	irqs->threads = NULL;
}

int report_irqs_off(struct input *input, const struct report_options *options)
{
	enum unit unit = time_unit(&input->trace, options->raw_ticks);
	struct timeline timeline;
	struct irqs_off irqs;
	int error = 0, status;

	if (selects_some_calls(&input->selection) || options->samples || options->order)
		return usage_error(
			input->command,
			"--irqs-off does not go with --function, --depth, --sort or --samples");
	if (!first_protocol(&input->trace)->isa->shows_interrupt_flag) {
		notice("error: --irqs-off needs an x86 trace; elsewhere the kernel turns interrupts on with a register's value, which no trace holds");
		return EXIT_FAILURE;
	}
	decode_all_threads(input, &irqs, &timeline, unit);
	terminal_begin_results();
	if (irqs.kernel_instructions)
		show_irqs_off(&irqs, unit, options->top ?: DEFAULT_TOP, options->json);
	else if (timeline.totals.instructions)
		error = fail("%s has none of the kernel's flow; record with -k or -a", input->name);
	status = input_conclude_timeline(input, &timeline);
	irqs_off_free(&irqs);
	timeline_free(&timeline);
	return error ? EXIT_FAILURE : status;
}
