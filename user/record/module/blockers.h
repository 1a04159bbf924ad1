/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Says why the module's device cannot be opened, and what to do next. */
#ifndef SPT_RECORD_MODULE_BLOCKERS_H
#define SPT_RECORD_MODULE_BLOCKERS_H

/* @error is open()'s. The caller frees the result. */
char *module_blocker(int error);

#endif
