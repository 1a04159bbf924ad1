/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns the user's options into the module's configuration. */
#ifndef SPT_RECORD_MODULE_CONFIG_H
#define SPT_RECORD_MODULE_CONFIG_H

#include "record/module/device.h"
#include "record/recorder/trace-options.h"

u64 module_default_ring_size(const struct module_device *device, bool stream);
/* Takes ownership of the trace, unless that is detached. @config is what the module was given. */
int module_configure(const struct module_device *device, const struct trace_options *options,
		     struct simple_pt_config *config);

#endif
