/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What any model needs to be a plugin of QEMU. */
#ifndef RIG_PLUGIN_H
#define RIG_PLUGIN_H

#include <string.h>

#include "lib/base/text.h"
#include "record/emulator/plugin/qemu-7/internals.h"

/* The parts of QEMU's plugin interface that the emulator has no use for. */
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block, qemu_execute_fn *callback,
					  int flags, void *data);

static inline const char *find_argument(int argc, char **argv, const char *prefix)
{
	for (int i = 0; i < argc; i++)
		if (has_prefix(argv[i], prefix))
			return argv[i] + strlen(prefix);
	return "";
}

#endif
