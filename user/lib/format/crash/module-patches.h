/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Links and patches a module's code as an x86 kernel does, as far as that matters to the flow. */
#ifndef SPT_LIB_FORMAT_CRASH_MODULE_PATCHES_H
#define SPT_LIB_FORMAT_CRASH_MODULE_PATCHES_H

#include "lib/base/table.h"
#include "lib/capture/format.h"
#include "lib/format/crash/module-file.h"

/* The kernel that a module was loaded into. If it is zeroed, nothing is known about it. */
struct host_kernel {
	struct simple_pt_patching patching;
	struct table functions; /* by name; those of other modules too */
};

/* @code begins at the function, and may be empty. A later function of the same name wins. */
void host_kernel_add_function(struct host_kernel *kernel, const char *name, u64 address,
			      struct bytes code);
void host_kernel_free(struct host_kernel *kernel);

/*
 * References to data are not relocated. A branch to a function that @kernel lacks gets a target
 * without code, and so becomes a gap. Says why it fails.
 */
int module_patch(struct loaded_module *loaded, const struct simple_pt_module *facts,
		 const struct host_kernel *kernel);

#endif
