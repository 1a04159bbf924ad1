/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ways to show samples. */
#ifndef SPT_TOOLS_VIEWS_SAMPLES_H
#define SPT_TOOLS_VIEWS_SAMPLES_H

#include "lib/merge/samples.h"
#include "tools/views/report.h"
#include "tools/views/views.h"

/* Returns how many it has shown. */
u64 show_samples(const struct trace *trace, const struct selection *selection,
		 enum listing_kind shown, const struct view_options *options);
/* Prints the reason if it fails. */
int show_sample_report(const struct trace *trace, const struct selection *selection,
		       const struct report_options *options, u64 *nr_selected);

#endif
