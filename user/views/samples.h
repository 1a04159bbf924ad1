/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ways to show samples. Each returns how many it has shown. */
#ifndef SPT_VIEWS_SAMPLES_H
#define SPT_VIEWS_SAMPLES_H

#include "timeline/samples.h"
#include "views/views.h"

enum sample_detail {
	SAMPLE_CHAINS,
	SAMPLE_BRANCHES,
	SAMPLE_IPS, /* nothing but the addresses, for scripts */
};

u64 show_samples(const struct trace *trace, const struct selection *selection,
		 enum sample_detail detail, const struct view_options *options);

#endif
